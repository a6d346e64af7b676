/// Divides modules between the tasks of one srun, which do not talk to each other.
#pragma once

#include <span>
#include <vector>

#include "common/process.h"

namespace preheat::client {

struct TaskRank {
  unsigned task = 0;
  unsigned tasks = 1;

  bool operator==(const TaskRank&) const = default;
};

/// This task's rank among those that divide the work: all the step's tasks if the nodes share their
/// caches, and otherwise this node's.
[[nodiscard]] TaskRank task_rank(const Environment& environment, bool nodes_share_caches);

/// Assigns each size to the task with the least work so far. The sizes must be sorted, largest
/// first.
[[nodiscard]] std::vector<unsigned> divide_among(unsigned tasks,
                                                 std::span<const std::uint64_t> sizes);

}  // namespace preheat::client
