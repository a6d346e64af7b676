#include "daemon/runs/launch.h"

#include "common/benchmarks/definition.h"
#include "common/benchmarks/local_ranks.h"
#include "common/messages.h"

namespace preheat::daemon::runs {

Launch rank_launch(const v1::BenchRequest& request, const RankPlan& plan, Environment environment) {
  environment["HOME"] = environment["TMPDIR"] = plan.scratch;
  environment["PREHEAT_TUNING_DIR"] = plan.tuning_directory;
  if (plan.gpus > 0) environment["PREHEAT_GPUS_ON_NODE"] = std::to_string(plan.gpus);
  const std::string json(trim(to_json(request, JsonLayout::one_line)));
  if (plan.ranks > plan.cores) environment.emplace("OMPI_MCA_mpi_yield_when_idle", "1");
  const Launch rank{.arguments = {plan.program, "serve", json},
                    .environment = std::move(environment)};
  return plan.mpirun.empty() || definition_of(request).ranks() == RankCount::one
             ? rank
             : under_mpirun(rank, plan.mpirun, plan.ranks, plan.scratch);
}

}  // namespace preheat::daemon::runs
