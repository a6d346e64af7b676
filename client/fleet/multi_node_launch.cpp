#include "client/fleet/multi_node_launch.h"

#include <algorithm>
#include <climits>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/local_ranks.h"
#include "common/error.h"
#include "common/host_list.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

void add_program(std::vector<std::string>& arguments, const v1::BenchRequest& request,
                 const MultiNodePlan& plan) {
  arguments.insert(arguments.end(), {plan.program, "serve", "--share",
                                     std::string(trim(to_json(request, JsonLayout::one_line)))});
}

/// With these, srun would start a step of the surrounding job, or copy its shape.
bool belongs_to_a_job(const std::string& variable) {
  if (variable.starts_with("SLURM_CONF") || variable == "SLURM_CLUSTERS") return false;
  return variable.starts_with("SLURM_") || variable.starts_with("SLURMD_") ||
         variable.starts_with("PMIX_") || variable.ends_with("_VISIBLE_DEVICES") ||
         variable == "GPU_DEVICE_ORDINAL";
}

}  // namespace

Launch srun_launch(const v1::BenchRequest& request, const MultiNodePlan& plan,
                   const SlurmNodes& nodes, Environment environment) {
  std::vector<std::string> names;
  std::vector<std::string> unknown;
  unsigned gpus = UINT_MAX;
  for (const auto& host : plan.hosts) {
    const auto found = nodes.find(lower_case(host));
    if (found == nodes.end()) {
      unknown.push_back(host);
    } else {
      names.push_back(found->second.name);
      gpus = std::min(gpus, found->second.gpus);
    }
  }
  if (!unknown.empty()) fail(Fault::bad_input, "Slurm has no node {}", fold_hosts(unknown));
  if (!definition_of(request).wants_gpus(request)) gpus = 0;
  const unsigned ranks = plan.ranks_per_node > 0 ? plan.ranks_per_node : std::max(gpus, 1U);

  std::vector<std::string> arguments{
      "srun", "--mpi=pmix", "--job-name=preheat-" + name_of(request.benchmark()),
      "--nodelist=" + fold_hosts(names), fmt::format("--nodes={}", names.size()),
      fmt::format("--ntasks={}", ranks * names.size()), fmt::format("--ntasks-per-node={}", ranks),
      // Another job on the node would look like a fault of the node.
      "--exclusive", "--mem=0", "--cpu-bind=none", "--kill-on-bad-exit=1", "--chdir=/",
      fmt::format("--time={}", std::chrono::ceil<std::chrono::minutes>(plan.time_limit).count())};
  if (gpus > 0) arguments.push_back(fmt::format("--gres=gpu:{}", gpus));
  if (plan.queue_limit)
    arguments.push_back(fmt::format("--immediate={}", plan.queue_limit->count()));
  arguments.insert(arguments.end(), plan.slurm_options.begin(), plan.slurm_options.end());
  add_program(arguments, request, plan);
  if (environment.contains("SLURM_JOB_ID") || environment.contains("SLURM_JOBID")) {
    std::erase_if(environment,
                  [](const auto& variable) { return belongs_to_a_job(variable.first); });
  }
  // On fewer nodes than TreeWidth, Slurm's tree fence waits for no other node. MPI_Init is then no
  // barrier, and Open MPI crashes on a message that arrives before it has set its handlers.
  environment.emplace("SLURM_PMIX_FENCE", "ring");
  return {.arguments = std::move(arguments), .environment = std::move(environment)};
}

Launch mpirun_launch(const v1::BenchRequest& request, const MultiNodePlan& plan,
                     Environment environment) {
  const unsigned ranks = std::max(plan.ranks_per_node, 1U);
  std::vector<std::string> slots;
  slots.reserve(plan.hosts.size());
  for (const auto& host : plan.hosts) slots.push_back(fmt::format("{}:{}", host, ranks));
  std::vector<std::string> arguments{"mpirun",
                                     "--host",
                                     join(slots, ","),
                                     "-np",
                                     std::to_string(ranks * slots.size()),
                                     "--bind-to",
                                     "none",
                                     "--wdir",
                                     "/",
                                     "--timeout",
                                     std::to_string(plan.time_limit.count())};
  for (const auto& [name, value] : environment) {
    // Unlike srun, mpirun passes on to other nodes only the variables that it is told to.
    if (name == "PREHEAT_RUN_DIR" || name == "LD_LIBRARY_PATH" || is_nccl_setting(name)) {
      arguments.insert(arguments.end(), {"-x", name});
    }
  }
  add_program(arguments, request, plan);
  environment["OMPI_ALLOW_RUN_AS_ROOT"] = environment["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1";
  return {.arguments = std::move(arguments), .environment = std::move(environment)};
}

}  // namespace preheat::client
