#include "daemon/cache/model/compaction_plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace preheat::daemon::cache {
namespace {

using StoredEntry = Catalog::StoredEntry;

/// More packs than this, each with less than a quarter of a full one's content, are merged.
constexpr std::size_t max_small_packs = 8;
/// Over the quota, the store is cut to this part of it.
constexpr double compaction_target = 0.8;

std::uint64_t unpacked_bytes(const KnownPack& pack) {
  std::uint64_t bytes = 0;
  for (const auto& entry : pack.manifest.entries()) bytes += content_bytes(entry);
  return bytes;
}

/// An entry's part of its pack's size.
class StoredSizes {
 public:
  explicit StoredSizes(const Catalog& catalog) {
    for (const auto& pack : catalog.packs()) {
      ratios_[pack.get()] =
          static_cast<double>(pack->name.bytes) /
          static_cast<double>(unpacked_bytes(*pack) + pack->manifest.entries_size() + 1);
    }
  }
  [[nodiscard]] double of(const StoredEntry& stored) const {
    return ratios_.at(stored.pack) * static_cast<double>(content_bytes(stored.entry()) + 1);
  }

 private:
  std::map<const KnownPack*, double> ratios_;
};

Catalog::Packs packs_to_merge(const Catalog& catalog, bool over_quota, const StoredSizes& sizes) {
  double live = 0;
  for (const auto& [key, stored] : catalog.winners()) live += sizes.of(stored);
  const bool wasteful = (catalog.packs().size() > 1 || catalog.has_void_entries()) &&
                        live < 0.6 * static_cast<double>(catalog.stored_bytes());
  if (over_quota || wasteful) return catalog.packs();
  auto small = catalog.packs();
  std::erase_if(small, [](const auto& pack) {
    return unpacked_bytes(*pack) >= full_pack_bytes / 4 || pack->manifest.entries_size() >= 5000;
  });
  return small.size() > max_small_packs ? small : Catalog::Packs();
}

/// How many of the catalog's packs hold each key.
std::unordered_map<std::string_view, int> count_copies(const Catalog& catalog) {
  std::unordered_map<std::string_view, int> copies;
  for (const auto& pack : catalog.packs()) {
    for (const auto& entry : pack->manifest.entries()) ++copies[entry.key()];
  }
  return copies;
}

bool holds_one_large_entry(const KnownPack& pack) {
  return pack.manifest.entries_size() == 1 && size_class(unpacked_bytes(pack)) == SizeClass::large;
}

}  // namespace

std::vector<Selection> plan_compaction(const Catalog& catalog, std::uint64_t quota_bytes,
                                       const LastUse& last_use, std::int64_t tombstones_since) {
  const StoredSizes sizes(catalog);
  const auto allowance = catalog.allowance(quota_bytes);
  const bool over_quota = catalog.stored_bytes() > allowance;
  const Catalog inputs(catalog.platform(), catalog.listing(),
                       packs_to_merge(catalog, over_quota, sizes));

  if (inputs.packs().empty()) return {};
  const auto copies = count_copies(catalog);

  // An entry is dropped only for a higher version elsewhere. Were it dropped for an equal one, two
  // compactors could each count on the copy that the other is deleting.
  std::vector<StoredEntry> kept;
  for (const auto& [key, stored] : inputs.winners()) {
    const auto& entry = stored.entry();
    const bool has_expired =
        entry.tombstone() && entry.used_at() < tombstones_since && copies.at(key) == 1;
    if (!has_expired && version_of(entry) == version_of(*catalog.winner(key)))
      kept.push_back(stored);
  }
  sort_newest_first(kept, last_use);
  if (over_quota) {
    std::stable_partition(kept.begin(), kept.end(),
                          [](const StoredEntry& each) { return each.entry().tombstone(); });
    double room = compaction_target * static_cast<double>(allowance);
    std::erase_if(kept, [&](const StoredEntry& stored) {
      const bool fits = sizes.of(stored) <= room;
      if (fits) room -= sizes.of(stored);
      return !fits;
    });
  }
  auto plan = group_by_pack(kept);
  for (const auto& pack : inputs.packs()) {
    if (std::ranges::find(plan, pack.get(), &Selection::pack) == plan.end())
      plan.push_back({pack.get(), {}});
  }
  // Copying it would gain nothing. With another copy about, some compactor may count on that one.
  std::erase_if(plan, [&](const Selection& selection) {
    return !selection.entries.empty() && holds_one_large_entry(*selection.pack) &&
           copies.at(selection.pack->manifest.entries(0).key()) == 1;
  });
  return plan;
}

}  // namespace preheat::daemon::cache
