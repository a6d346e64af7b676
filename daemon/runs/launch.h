/// The command that runs a benchmark on this node's ranks.
#pragma once

#include "common/process.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::daemon::runs {

struct RankPlan {
  /// Empty on a node without MPI, where there can be only one rank.
  fs::path mpirun;
  fs::path program;
  unsigned ranks = 1;
  /// The hardware threads that the daemon may use.
  unsigned cores = 1;
  /// How many GPUs the node has or should have, whether or not their driver works.
  unsigned gpus = 0;
  /// A directory for MPI's files, which is removed after the run.
  fs::path scratch;
  /// Where the ranks remember their launch shapes from run to run.
  fs::path tuning_directory;
};

/// Built from typed fields only. The only text from a caller, the start-up benchmark's path, stays
/// inside the JSON of a program that is run directly: mpirun may be a site's shell script.
[[nodiscard]] Launch rank_launch(const v1::BenchRequest& request, const RankPlan& plan,
                                 Environment environment);

}  // namespace preheat::daemon::runs
