/// What the user has deleted or cleared, until the shared store knows it and after.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "daemon/cache/model/catalog.h"
#include "preheat/v1/ledger.pb.h"

namespace preheat::daemon::cache {

/// The version of an entry that says that it was deleted. Release 0.1.0 never restores one, keeps
/// it when it compacts, and publishes nothing of a lower revision.
[[nodiscard]] v1::PackedEntry make_tombstone(const std::string& key, std::uint32_t revision,
                                             std::int64_t now);

/// Part of the ledger. File events name no process, so a deletion is only suspected to be the
/// user's until it is confirmed. Times are Unix milliseconds.
class Deletions {
 public:
  Deletions() = default;
  explicit Deletions(v1::LedgerDeletions stored);
  [[nodiscard]] v1::LedgerDeletions to_message() const;

  /// Something has deleted a file of some entry.
  void note_activity(std::int64_t now) { last_activity_ = now; }
  [[nodiscard]] std::int64_t last_activity() const { return last_activity_; }
  /// `revision` is the one that the entry had, or 0 if it never was in the store.
  void suspect(const std::string& key, std::uint32_t revision);
  void confirm_suspected();
  void drop_suspected();

  /// When the canary file was made; see DeletionWatch. 0 before the first.
  [[nodiscard]] std::int64_t canary_since() const { return header_.canary_since(); }
  void set_canary_since(std::int64_t time) { header_.set_canary_since(time); }

  /// Whether the store must not give this version back, or take a new one yet.
  [[nodiscard]] bool bars(const v1::PackedEntry& entry) const;
  [[nodiscard]] bool is_pending(const std::string& key) const { return pending_.contains(key); }
  [[nodiscard]] std::size_t count_pending() const {
    return pending_.size() + header_.pending_clears_size();
  }
  /// Forgets the deletions that the store knows, and those that no other node needs to.
  void retire(const Catalog& catalog);
  /// For the confirmed deletions.
  [[nodiscard]] std::vector<v1::PackedEntry> tombstones(std::int64_t now) const;
  [[nodiscard]] bool has_suspected() const;

  /// Whether a deletion in the store is news: not one of our own, and not seen before.
  [[nodiscard]] bool is_news(std::string_view key, std::uint32_t revision) const;
  void note_seen(const Catalog& catalog);

  void request_clear(const std::string& tool);
  [[nodiscard]] std::vector<std::string> pending_clears() const;
  /// The revision below which the tool's entries are void, as far as this node knows.
  [[nodiscard]] std::uint32_t cleared_below(const std::string& tool) const;
  [[nodiscard]] ClearedTools cleared_tools() const;
  /// Also ends the tool's pending clear.
  void note_cleared(const std::string& tool, std::uint32_t below);

 private:
  /// Without the two lists below.
  v1::LedgerDeletions header_;
  std::map<std::string, v1::LedgerDeletions::Pending, std::less<>> pending_;
  std::unordered_set<std::uint64_t> seen_;
  std::int64_t last_activity_ = 0;
};

}  // namespace preheat::daemon::cache
