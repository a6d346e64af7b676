#include "daemon/cache/model/selection.h"

#include <algorithm>
#include <map>

namespace preheat::daemon::cache {

void sort_newest_first(std::vector<Catalog::StoredEntry>& entries, const LastUse& last_use) {
  std::vector<std::pair<std::int64_t, Catalog::StoredEntry>> dated;
  dated.reserve(entries.size());
  for (const auto& stored : entries) dated.emplace_back(last_use(stored.entry()), stored);
  std::ranges::sort(dated, [](const auto& left, const auto& right) {
    return std::tie(right.first, left.second.entry().key()) <
           std::tie(left.first, right.second.entry().key());
  });
  std::ranges::transform(dated, entries.begin(), [](const auto& each) { return each.second; });
}

std::vector<Selection> group_by_pack(std::span<const Catalog::StoredEntry> entries) {
  std::vector<Selection> packs;
  std::map<const KnownPack*, std::size_t> positions;
  for (const auto& [pack, index] : entries) {
    const auto [position, is_new] = positions.try_emplace(pack, packs.size());
    if (is_new) packs.push_back({pack, {}});
    packs[position->second].entries.push_back(index);
  }
  for (auto& selection : packs) std::ranges::sort(selection.entries);
  return packs;
}

}  // namespace preheat::daemon::cache
