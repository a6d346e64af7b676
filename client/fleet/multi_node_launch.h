/// The commands that run a benchmark across nodes.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "client/fleet/slurm.h"
#include "common/process.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::client {

struct MultiNodePlan {
  std::vector<std::string> hosts;
  /// 0 is one for each GPU that Slurm knows of, or else one.
  unsigned ranks_per_node = 0;
  /// preheat-bench, which must have this path on every node.
  fs::path program;
  std::chrono::seconds time_limit = std::chrono::minutes(10);
  /// How long the nodes may take to become free. Without it, as long as it takes.
  std::optional<std::chrono::seconds> queue_limit;
  /// Such as --partition=debug.
  std::vector<std::string> slurm_options;
};

/// In an allocation of its own, even from inside a job. Throws Fault::bad_input for a host that is
/// not among `nodes`. The first argument is the launcher's bare name.
[[nodiscard]] Launch srun_launch(const v1::BenchRequest& request, const MultiNodePlan& plan,
                                 const SlurmNodes& nodes, Environment environment);

[[nodiscard]] Launch mpirun_launch(const v1::BenchRequest& request, const MultiNodePlan& plan,
                                   Environment environment);

}  // namespace preheat::client
