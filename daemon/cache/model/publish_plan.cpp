#include "daemon/cache/model/publish_plan.h"

#include <algorithm>

namespace preheat::daemon::cache {
namespace {

/// Entries that the store has lost are published again only up to this part of the quota, so that
/// those that compaction dropped stay out.
constexpr double healing_target = 0.7;

}  // namespace

bool adds_to(const v1::PackedEntry* stored, std::uint32_t revision, std::uint32_t files) {
  return stored == nullptr ||
         std::tuple(revision, files) >
             std::tuple(stored->revision(), static_cast<std::uint32_t>(stored->files_size()));
}

std::vector<std::string> plan_publishing(const Catalog* catalog, const Ledger& ledger,
                                         const ToolSet& tool_set, std::uint64_t quota_bytes) {
  std::vector<const Ledger::Records::value_type*> wanted;
  for (const auto& each : ledger.records()) {
    const auto& [key, record] = each;
    const auto& entry = record.entry;
    if (!record.is_shared() || entry.withheld()) continue;
    if (record.shape.tool->row().grouped_by_job() && ledger.has_running_writer(entry)) continue;
    const bool lost =
        catalog != nullptr && adds_to(catalog->winner(key), entry.revision(), entry.files());
    if ((entry.changed() || lost) && tool_set.is_current(key)) wanted.push_back(&each);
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

bool assign_version(v1::PackedEntry& packed, const v1::LedgerEntry& local,
                    const v1::PackedEntry* stored, std::uint32_t deleted_below) {
  packed.set_used_at(local.used_at());
  if (local.has_cost()) *packed.mutable_cost() = local.cost();
  if (stored != nullptr && stored->content_digest() == packed.content_digest()) {
    packed.set_revision(stored->revision());
    return false;
  }
  const bool is_same =
      local.revision() > deleted_below && local.content_digest() == packed.content_digest();
  packed.set_revision(std::max(local.revision(), deleted_below) + (is_same ? 0 : 1));
  return adds_to(stored, packed.revision(), packed.files_size());
}

}  // namespace preheat::daemon::cache
