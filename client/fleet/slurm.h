/// What Slurm knows of nodes and jobs, through its own commands. Each runs under a deadline, and
/// its failure is thrown with Slurm's words.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/deadline.h"
#include "common/slurm/commands.h"

namespace preheat::client {

struct SlurmNode {
  std::string name;
  /// NodeAddr, which is what the network knows it by.
  std::string address;
  unsigned gpus = 0;
};
/// By name, in lower case.
using SlurmNodes = std::map<std::string, SlurmNode>;

/// A job, or one task of an array.
struct SlurmJob {
  /// The plain number that its prolog was told.
  std::string id;
  /// None while it waits.
  std::vector<std::string> nodes;
  /// Such as "123_4". Empty outside an array.
  std::string array_task;
};

/// "gpu:h100:4(S:0-1),gpu:l4:2,shard:8" has 6.
[[nodiscard]] unsigned count_gres_gpus(std::string_view gres);

[[nodiscard]] bool slurm_is_installed();
[[nodiscard]] SlurmNodes list_slurm_nodes(Deadline deadline);
/// Asks the controller, and then the accounting. An array's id gives each of its tasks.
[[nodiscard]] std::vector<SlurmJob> find_slurm_jobs(const std::string& id, Deadline deadline);
/// The same jobs with the nodes that they may have been requeued from. None if that cannot be told.
[[nodiscard]] std::vector<SlurmJob> find_earlier_runs(const std::string& id, Deadline deadline);
/// By id, for those of the jobs that the controller knows as tasks of arrays. It never throws.
[[nodiscard]] std::map<std::string, std::string> find_array_tasks(
    const std::vector<std::string>& ids, Deadline deadline);

/// "123", an array's task "123_4", or a part of a heterogeneous job "123+1".
[[nodiscard]] bool is_slurm_job_id(std::string_view text);
/// Lines of NAME|ADDRESS|GRES.
[[nodiscard]] SlurmNodes parse_slurm_nodes(std::string_view text);
/// Lines of ID|NODES, or of ID|NODES|ID AS SHOWN.
[[nodiscard]] std::vector<SlurmJob> parse_slurm_jobs(std::string_view text);

}  // namespace preheat::client
