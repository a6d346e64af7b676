// What deletions, here and on other nodes, mean for the ledger's entries.
#include <algorithm>

#include "daemon/cache/model/ledger.h"

namespace preheat::daemon::cache {

void Ledger::note_loss(const std::string& key, const EntryShape& shape, std::int64_t now) {
  const auto* record = find(key);
  if (record == nullptr || shape.content_files >= record->shape.content_files) return;
  deletions_.note_activity(now);
  const auto& entry = record->entry;
  if (!has_jobs() || !record->is_shared() || record->shape.tool->row().prunes_itself()) return;
  // A build removes temporary files of its own.
  if (shape.content_files > 0 && shape.content_files >= entry.files()) return;
  // A tmp cleaner could take an older entry and leave the canary.
  const auto since = deletions_.canary_since();
  const bool is_in_use = std::ranges::any_of(header_.job_epochs(), [&](const auto& job) {
    return job.second <= std::max(entry.read_epoch(), entry.write_epoch());
  });
  if (since == 0 || (!is_in_use && std::max(entry.used_at(), entry.arrived_at()) < since)) return;
  deletions_.suspect(key, entry.revision());
}

void Ledger::clear_tool(const std::string& tool, bool shared) {
  mark_tool_cleared(tool, UINT64_MAX);
  if (shared) deletions_.request_clear(tool);
}

void Ledger::mark_tool_cleared(const std::string& tool, std::uint64_t up_to_serial) {
  for (auto& [key, record] : records_) {
    // One that was restored since came from an earlier listing.
    const bool is_older = record.serial <= up_to_serial || record.entry.revision() > 0;
    if (is_older && tool_of_key(key) == tool) record.entry.set_cleared(true);
  }
}

void Ledger::observe_deletions(const Catalog& catalog, std::uint64_t serial) {
  const auto own = deletions_.pending_clears();
  for (const auto& [tool, below] : catalog.listing().cleared_tools) {
    if (below <= deletions_.cleared_below(tool) || std::ranges::count(own, tool) > 0) continue;
    mark_tool_cleared(tool, serial);
    deletions_.note_cleared(tool, below);
  }
  for (const auto& [key, revision] : catalog.deletions()) {
    const auto found = records_.find(key);
    if (found == records_.end() || found->second.shape.content_files == 0) continue;
    auto& entry = found->second.entry;
    if (entry.revision() >= revision) continue;
    // What was compiled before this node had heard of the deletion may be what the user deleted.
    const bool is_older = found->second.serial <= serial && deletions_.is_news(key, revision);
    if (is_older || !entry.changed()) entry.set_cleared(true);
  }
  deletions_.note_seen(catalog);
  deletions_.retire(catalog);
}

}  // namespace preheat::daemon::cache
