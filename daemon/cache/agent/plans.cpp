#include "daemon/cache/agent/plans.h"

#include <algorithm>
#include <map>

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon {
namespace {

using Holding = Catalog::Holding;
using Heat = std::function<std::int64_t(const v1::PackedEntry&)>;

/// More packs than this, each with less than a quarter of a full one's content, are merged.
constexpr std::size_t most_small_packs = 8;
/// Over the quota, the store is cut to this part of it.
constexpr double compaction_target = 0.8;
/// Entries that the store has lost come back only up to this part, or the quota's victims would.
constexpr double healing_target = 0.7;

v1::Footprint room_for(const v1::PackedEntry& entry) {
  constexpr std::uint64_t block = 4096;
  std::uint64_t blocks = entry.files(0).suffix().starts_with('/') ? 1 : 0;
  const std::uint64_t inodes = blocks + entry.files_size();
  for (const auto& file : entry.files()) blocks += (file.size() + block - 1) / block;
  return footprint(blocks * block, inodes);
}

void sort_hottest_first(std::vector<Holding>& holdings, const Heat& heat) {
  std::vector<std::pair<std::int64_t, Holding>> heated;
  heated.reserve(holdings.size());
  for (const auto& holding : holdings) heated.emplace_back(heat(holding.entry()), holding);
  std::ranges::sort(heated, [](const auto& left, const auto& right) {
    return std::tie(right.first, left.second.entry().key()) <
           std::tie(left.first, right.second.entry().key());
  });
  std::ranges::transform(heated, holdings.begin(), [](const auto& each) { return each.second; });
}

/// Packs come in the order in which they first appear.
std::vector<Selection> group_by_pack(const std::vector<Holding>& holdings) {
  std::vector<Selection> packs;
  std::map<const KnownPack*, std::size_t> positions;
  for (const auto& [pack, index] : holdings) {
    const auto [position, is_new] = positions.try_emplace(pack, packs.size());
    if (is_new) packs.push_back({pack, {}});
    packs[position->second].entries.push_back(index);
  }
  return packs;
}

/// Whether all of its files are what its tool's row says an entry's are.
bool fits_its_tool(const v1::PackedEntry& entry, const Toolbox& toolbox) {
  return std::ranges::all_of(entry.files(), [&](const v1::PackedFile& file) {
    const auto path = entry.key() + file.suffix();
    const auto membership = toolbox.membership(path);
    return !membership.role.scratch && membership.key == entry.key();
  });
}

std::uint64_t unpacked_bytes(const KnownPack& pack) {
  std::uint64_t bytes = 0;
  for (const auto& entry : pack.manifest.entries()) bytes += content_bytes(entry);
  return bytes;
}

/// An entry's share of its pack's size.
class StoredSizes {
 public:
  explicit StoredSizes(const Catalog& catalog) {
    for (const auto& pack : catalog.packs()) {
      ratios_[pack.get()] =
          static_cast<double>(pack->name.bytes) /
          static_cast<double>(unpacked_bytes(*pack) + pack->manifest.entries_size() + 1);
    }
  }
  [[nodiscard]] double of(const Holding& holding) const {
    return ratios_.at(holding.pack) * static_cast<double>(content_bytes(holding.entry()) + 1);
  }

 private:
  std::map<const KnownPack*, double> ratios_;
};

Catalog::Packs packs_to_merge(const Catalog& catalog, bool over_quota, const StoredSizes& sizes) {
  double live = 0;
  for (const auto& [key, holding] : catalog.winners()) live += sizes.of(holding);
  const bool wasteful =
      catalog.packs().size() > 1 && live < 0.6 * static_cast<double>(catalog.stored_bytes());
  if (over_quota || wasteful) return catalog.packs();
  auto small = catalog.packs();
  std::erase_if(small, [](const auto& pack) {
    return unpacked_bytes(*pack) >= full_pack_bytes / 4 || pack->manifest.entries_size() >= 5000;
  });
  return small.size() > most_small_packs ? small : Catalog::Packs();
}

}  // namespace

bool adds_to(const v1::PackedEntry* stored, std::uint32_t revision, std::uint32_t files) {
  return stored == nullptr ||
         std::tuple(revision, files) >
             std::tuple(stored->revision(), static_cast<std::uint32_t>(stored->files_size()));
}

bool supersedes(const v1::PackedEntry& stored, const Record* local) {
  if (local == nullptr || local->shape.content_files == 0) return true;
  const auto& entry = local->entry;
  if (entry.cleared()) return true;
  if (entry.withheld()) return !entry.sound();
  // One that has changed is first examined for publishing.
  return !entry.changed() && entry.content_digest() != stored.content_digest() &&
         !adds_to(&stored, entry.revision(), entry.files());
}

bool can_arrive_late(const v1::PackedEntry& stored, const ToolRules& tool, const Record* local) {
  const bool one_rename = stored.files_size() == 1 || stored.files(0).suffix().starts_with('/');
  return local == nullptr && one_rename && !tool.row().lockstep();
}

RestorePlan plan_restore(const Catalog& catalog, const Ledger& ledger, const Toolbox& toolbox,
                         v1::Footprint room, bool undisturbed) {
  RestorePlan plan;
  std::vector<Holding> wanted;
  for (const auto& [key, holding] : catalog.winners()) {
    const auto found = ledger.records().find(key);
    const auto* local = found == ledger.records().end() ? nullptr : &found->second;
    if (!supersedes(holding.entry(), local) || !toolbox.is_current(key)) continue;
    const auto& tool = *toolbox.locate(key).tool;
    if (!tool.row().share() || exceeds(room_for(holding.entry()), room)) continue;
    if (!undisturbed && !can_arrive_late(holding.entry(), tool, local)) {
      plan.defers = plan.defers || local == nullptr;
    } else if (fits_its_tool(holding.entry(), toolbox)) {
      wanted.push_back(holding);
    }
  }
  sort_hottest_first(wanted, &v1::PackedEntry::used_at);
  std::erase_if(wanted, [&](const Holding& holding) {
    const auto needed = room_for(holding.entry());
    const bool fits = !exceeds(needed, room);
    if (fits) room = minus(room, needed);
    return !fits;
  });
  std::stable_partition(wanted.begin(), wanted.end(), [&](const Holding& holding) {
    return toolbox.locate(holding.entry().key()).tool->row().lockstep();
  });
  plan.packs = group_by_pack(wanted);
  return plan;
}

std::vector<std::string> plan_publishing(const Catalog* catalog, const Ledger& ledger,
                                         const Toolbox& toolbox, std::uint64_t quota_bytes) {
  std::vector<const Ledger::Records::value_type*> wanted;
  for (const auto& each : ledger.records()) {
    const auto& [key, record] = each;
    const auto& entry = record.entry;
    if (!record.is_shared() || entry.withheld()) continue;
    const bool lost =
        catalog != nullptr && adds_to(catalog->winner(key), entry.revision(), entry.files());
    if ((entry.changed() || lost) && toolbox.is_current(key)) wanted.push_back(&each);
  }
  std::ranges::stable_sort(wanted, std::greater(),
                           [](const auto* each) { return each->second.entry.used_at(); });

  double healing_room = 0;
  if (catalog != nullptr) {
    healing_room = healing_target * static_cast<double>(catalog->allowance(quota_bytes)) -
                   static_cast<double>(catalog->stored_bytes());
  }
  std::vector<std::string> keys;
  for (const auto* each : wanted) {
    healing_room -= static_cast<double>(each->second.shape.bytes);
    if (each->second.entry.changed() || healing_room >= 0) keys.push_back(each->first);
  }
  return keys;
}

std::vector<Selection> plan_compaction(const Catalog& catalog, std::uint64_t quota_bytes,
                                       const Heat& heat) {
  const StoredSizes sizes(catalog);
  const auto allowance = catalog.allowance(quota_bytes);
  const bool over_quota = catalog.stored_bytes() > allowance;
  const Catalog inputs(catalog.platform(), {}, packs_to_merge(catalog, over_quota, sizes));

  // An entry is dropped only for a higher version elsewhere. Were it dropped for an equal one, two
  // compactors could each count on the copy that the other is deleting.
  std::vector<Holding> kept;
  for (const auto& [key, holding] : inputs.winners()) {
    if (version_of(holding.entry()) == version_of(*catalog.winner(key))) kept.push_back(holding);
  }
  sort_hottest_first(kept, heat);
  if (over_quota) {
    double room = compaction_target * static_cast<double>(allowance);
    std::erase_if(kept, [&](const Holding& holding) {
      const bool fits = sizes.of(holding) <= room;
      if (fits) room -= sizes.of(holding);
      return !fits;
    });
  }
  auto plan = group_by_pack(kept);
  for (const auto& pack : inputs.packs()) {
    if (std::ranges::find(plan, pack.get(), &Selection::pack) == plan.end())
      plan.push_back({pack.get(), {}});
  }
  return plan;
}

}  // namespace preheat::daemon
