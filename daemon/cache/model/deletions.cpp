#include "daemon/cache/model/deletions.h"

#include <algorithm>

#include "common/digest.h"

namespace preheat::daemon::cache {
namespace {

/// The default limit on a user's files. More gather only while the store is out of use.
constexpr std::size_t max_pending_deletions = 500'000;

}  // namespace

v1::PackedEntry make_tombstone(const std::string& key, std::uint32_t revision, std::int64_t now) {
  constexpr std::string_view suffix = " (deleted)";
  v1::PackedEntry tombstone;
  tombstone.set_key(key);
  tombstone.set_revision(revision);
  tombstone.set_used_at(now);
  tombstone.set_tombstone(true);
  tombstone.add_files()->set_suffix(std::string(suffix));
  tombstone.set_content_digest(digest("", digest(suffix)));
  return tombstone;
}

Deletions::Deletions(v1::LedgerDeletions stored) : header_(std::move(stored)) {
  for (const auto& deletion : header_.pending()) pending_[deletion.key()] = deletion;
  seen_.insert(header_.seen_tombstones().begin(), header_.seen_tombstones().end());
  header_.clear_pending();
  header_.clear_seen_tombstones();
}

v1::LedgerDeletions Deletions::to_message() const {
  auto message = header_;
  for (const auto& [key, deletion] : pending_) (*message.add_pending() = deletion).set_key(key);
  message.mutable_seen_tombstones()->Add(seen_.begin(), seen_.end());
  return message;
}

void Deletions::suspect(const std::string& key, std::uint32_t revision) {
  if (pending_.size() >= max_pending_deletions) return;
  auto& deletion = pending_[key];
  deletion.set_revision(std::max(deletion.revision(), revision_of_deletion(revision)));
  deletion.set_was_stored(deletion.was_stored() || revision > 0);
}

void Deletions::confirm_suspected() {
  for (auto& [key, deletion] : pending_) deletion.set_confirmed(true);
}

void Deletions::drop_suspected() {
  std::erase_if(pending_, [](const auto& each) { return !each.second.confirmed(); });
}

bool Deletions::has_suspected() const {
  return std::ranges::any_of(pending_, [](const auto& each) { return !each.second.confirmed(); });
}

bool Deletions::bars(const v1::PackedEntry& entry) const {
  const auto deletion = pending_.find(entry.key());
  if (deletion != pending_.end() && entry.revision() < deletion->second.revision()) return true;
  const std::string tool(tool_of_key(entry.key()));
  return entry.revision() < cleared_below(tool) ||
         std::ranges::count(header_.pending_clears(), tool) > 0;
}

void Deletions::retire(const Catalog& catalog) {
  const auto prefix = catalog.platform() + "/";
  std::erase_if(pending_, [&](const auto& each) {
    const auto& [key, deletion] = each;
    // Without a copy in the store, a node that has one would publish it again.
    const bool may_be_elsewhere = deletion.was_stored() || catalog.winner(key) != nullptr;
    return !may_be_elsewhere || !key.starts_with(prefix) ||
           catalog.deleted_below(key) >= deletion.revision();
  });
}

std::vector<v1::PackedEntry> Deletions::tombstones(std::int64_t now) const {
  std::vector<v1::PackedEntry> tombstones;
  for (const auto& [key, deletion] : pending_) {
    if (deletion.confirmed()) tombstones.push_back(make_tombstone(key, deletion.revision(), now));
  }
  return tombstones;
}

bool Deletions::is_news(std::string_view key, std::uint32_t revision) const {
  const auto own = pending_.find(key);
  return !seen_.contains(digest(key, revision)) &&
         (own == pending_.end() || own->second.revision() < revision);
}

void Deletions::note_seen(const Catalog& catalog) {
  // Not replaced each time: listings may overtake each other, and a pack may be unreadable.
  if (seen_.size() > 2 * catalog.deletions().size() + 10'000) seen_.clear();
  for (const auto& [key, revision] : catalog.deletions()) seen_.insert(digest(key, revision));
}

void Deletions::request_clear(const std::string& tool) {
  if (std::ranges::count(header_.pending_clears(), tool) == 0) header_.add_pending_clears(tool);
}

std::vector<std::string> Deletions::pending_clears() const {
  return {header_.pending_clears().begin(), header_.pending_clears().end()};
}

std::uint32_t Deletions::cleared_below(const std::string& tool) const {
  const auto found = header_.cleared_below().find(tool);
  return found == header_.cleared_below().end() ? 0 : found->second;
}

ClearedTools Deletions::cleared_tools() const {
  return {header_.cleared_below().begin(), header_.cleared_below().end()};
}

void Deletions::note_cleared(const std::string& tool, std::uint32_t below) {
  const auto highest = std::max(below, cleared_below(tool));
  (*header_.mutable_cleared_below())[tool] = highest;
  auto& pending = *header_.mutable_pending_clears();
  pending.erase(std::remove(pending.begin(), pending.end(), tool), pending.end());
}

}  // namespace preheat::daemon::cache
