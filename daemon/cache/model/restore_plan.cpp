#include "daemon/cache/model/restore_plan.h"

#include <algorithm>

#include "daemon/cache/model/footprint.h"
#include "daemon/cache/model/publish_plan.h"

namespace preheat::daemon::cache {
namespace {

v1::Footprint room_for(const v1::PackedEntry& entry) {
  constexpr std::uint64_t block = 4096;
  std::uint64_t blocks = entry.files(0).suffix().starts_with('/') ? 1 : 0;
  const std::uint64_t inodes = blocks + entry.files_size();
  for (const auto& file : entry.files()) blocks += (file.size() + block - 1) / block;
  return footprint(blocks * block, inodes);
}

/// Whether all of its files are what its tool's row says an entry's are.
bool fits_its_tool(const v1::PackedEntry& entry, const ToolSet& tool_set) {
  return std::ranges::all_of(entry.files(), [&](const v1::PackedFile& file) {
    const auto path = entry.key() + file.suffix();
    const auto membership = tool_set.membership(path);
    return !membership.role.scratch && membership.key == entry.key();
  });
}

std::int64_t oldest_use_in(const Ledger& ledger) {
  std::int64_t oldest = INT64_MAX;
  for (const auto& [key, record] : ledger.records()) {
    if (record.shape.content_files > 0) oldest = std::min(oldest, record.entry.used_at());
  }
  return oldest;
}

/// Whether this node should have the store's version, and does not.
bool is_missing(const v1::PackedEntry& stored, const Ledger& ledger, const ToolSet& tool_set) {
  const auto& key = stored.key();
  return !stored.tombstone() && !ledger.deletions().bars(stored) &&
         supersedes(stored, ledger.find(key)) && tool_set.is_current(key) &&
         !ledger.has_refused(stored) && tool_set.locate(key).tool->row().share();
}

void fill_packs(RestorePlan& plan, std::vector<Catalog::StoredEntry> wanted,
                const ToolSet& tool_set) {
  const auto others = std::stable_partition(wanted.begin(), wanted.end(), [&](const auto& stored) {
    return arrives_together(*tool_set.locate(stored.entry().key()).tool);
  });
  for (const auto& stored : std::span(wanted.begin(), others))
    plan.group.push_back(&stored.entry());
  const auto large = std::stable_partition(wanted.begin(), wanted.end(), [](const auto& stored) {
    return size_class(content_bytes(stored.entry())) == SizeClass::small;
  });
  plan.packs = group_by_pack({wanted.begin(), large});
  plan.large_packs = group_by_pack({large, wanted.end()});
}

}  // namespace

bool supersedes(const v1::PackedEntry& stored, const Record* local) {
  if (local == nullptr || local->shape.content_files == 0) return true;
  const auto& entry = local->entry;
  if (entry.cleared()) return true;
  if (entry.withheld()) return !entry.sound();
  // One that has changed is first read for publishing.
  return !entry.changed() && entry.content_digest() != stored.content_digest() &&
         !adds_to(&stored, entry.revision(), entry.files());
}

bool arrives_together(const ToolRules& tool) {
  return tool.policy().restore == ToolPolicy::Restore::together_before_the_job;
}

bool can_arrive_late(const v1::PackedEntry& stored, const ToolRules& tool, const Record* local) {
  const bool one_rename = stored.files_size() == 1 || stored.files(0).suffix().starts_with('/');
  return local == nullptr && one_rename && !arrives_together(tool);
}

const v1::PackedFile* find_numba_index(const v1::PackedEntry& stored, const ToolSet& tool_set) {
  const auto place = tool_set.locate(stored.key());
  for (const auto& file : stored.files()) {
    const auto format = place.tool->format_of(std::string(place.inside) + file.suffix());
    if (format == internal::Tool::NUMBA_INDEX) return &file;
  }
  return nullptr;
}

RestorePlan plan_restore(const Catalog& catalog, const Ledger& ledger, const ToolSet& tool_set,
                         v1::Footprint room, bool jobs_running, v1::Footprint spare_room) {
  RestorePlan plan;
  const auto oldest_use = oldest_use_in(ledger);
  const auto is_hot = [&](const Catalog::StoredEntry& stored) {
    return stored.entry().used_at() > oldest_use && !ledger.has_evicted(stored.entry().key());
  };
  std::vector<Catalog::StoredEntry> wanted;
  for (const auto& [key, stored] : catalog.winners()) {
    if (!is_missing(stored.entry(), ledger, tool_set)) continue;
    const auto* local = ledger.find(key);
    const auto& tool = *tool_set.locate(key).tool;
    if (exceeds(room_for(stored.entry()), is_hot(stored) ? plus(room, spare_room) : room)) {
      plan.without_room += is_hot(stored) ? 1 : 0;
      continue;
    }
    const bool must_wait = jobs_running && !can_arrive_late(stored.entry(), tool, local);
    if (must_wait && (local != nullptr || find_numba_index(stored.entry(), tool_set) == nullptr)) {
      plan.deferred += local == nullptr ? 1 : 0;
    } else if (fits_its_tool(stored.entry(), tool_set)) {
      wanted.push_back(stored);
    }
  }
  sort_newest_first(wanted, &v1::PackedEntry::used_at);
  std::stable_partition(wanted.begin(), wanted.end(), [&](const Catalog::StoredEntry& stored) {
    return !tool_set.locate(stored.entry().key()).tool->row().restore_last();
  });
  std::erase_if(wanted, [&](const Catalog::StoredEntry& stored) {
    const auto needed = room_for(stored.entry());
    if (exceeds(needed, is_hot(stored) ? plus(room, spare_room) : room)) {
      plan.without_room += is_hot(stored) ? 1 : 0;
      return true;
    }
    spare_room = minus(spare_room, minus(needed, room));
    room = minus(room, needed);
    return false;
  });
  fill_packs(plan, std::move(wanted), tool_set);
  return plan;
}

}  // namespace preheat::daemon::cache
