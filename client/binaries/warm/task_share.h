/// Divides modules between the tasks of one srun, which do not talk to each other.
#pragma once

#include <span>
#include <vector>

#include "common/process.h"

namespace preheat::client {

struct TaskShare {
  unsigned task = 0;
  unsigned tasks = 1;

  bool operator==(const TaskShare&) const = default;
};

/// Nodes can divide the work only if they share their caches. Otherwise each node's tasks do.
[[nodiscard]] TaskShare task_share(const Environment& environment, bool nodes_share_caches);

/// The task for each size: it goes to whichever has least so far. Sizes come largest first.
[[nodiscard]] std::vector<unsigned> divide_among(unsigned tasks,
                                                 std::span<const std::uint64_t> sizes);

}  // namespace preheat::client
