#include "kernels/links/members.h"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

namespace preheat::kernels::links {

Round Members::pair_up(const Round& meetings) const {
  Round round;
  for (const auto& [first, second] : meetings) {
    const auto rails = std::min(groups[first].size(), groups[second].size());
    for (std::size_t rail = 0; rail < rails; ++rail) {
      round.emplace_back(std::minmax(groups[first][rail], groups[second][rail]));
    }
  }
  return round;
}

Members choose_members(const std::vector<std::string>& hosts, bool between_gpus) {
  const bool is_one_node = std::set(hosts.begin(), hosts.end()).size() == 1;
  Members members;
  std::map<std::string, std::size_t> group_of;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    auto name = is_one_node ? fmt::format("rank {}", rank) : hosts[rank];
    const auto [entry, is_new] = group_of.emplace(name, members.groups.size());
    if (is_new) members.groups.emplace_back();
    if (!is_new && !between_gpus) continue;
    auto& group = members.groups[entry->second];
    if (between_gpus) {
      name = fmt::format("{}/gpu{}", hosts[rank], is_one_node ? entry->second : group.size());
    }
    group.push_back(static_cast<int>(members.all.size()));
    members.all.push_back({rank, std::move(name)});
  }
  return members;
}

}  // namespace preheat::kernels::links
