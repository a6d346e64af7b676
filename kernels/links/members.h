/// Which ranks take part in the links benchmark, and which of them are paired.
#pragma once

#include <string>
#include <vector>

#include "kernels/links/schedule.h"

namespace preheat::kernels::links {

struct Member {
  int rank;
  std::string name;
};

/// Groups meet in a tournament. When two meet, their first members are paired, their second members
/// too, and so on: between nodes, each GPU's rail is measured.
struct Members {
  std::vector<Member> all;
  /// Indices into `all`: a group for each node, or for each rank when all are on one node.
  std::vector<std::vector<int>> groups;

  /// The pairs of members for these pairs of groups.
  [[nodiscard]] Round pair_up(const Round& meetings) const;
};

/// `hosts` is by rank. Unless `between_gpus`, one rank stands for its node.
[[nodiscard]] Members choose_members(const std::vector<std::string>& hosts, bool between_gpus);

}  // namespace preheat::kernels::links
