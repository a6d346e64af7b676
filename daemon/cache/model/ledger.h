/// The record of one user's entries: which jobs read and wrote them, and what that adds up to.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_set>

#include "daemon/cache/model/deletions.h"
#include "daemon/cache/model/tool_rules.h"
#include "preheat/internal/agent.pb.h"
#include "preheat/v1/ledger.pb.h"
#include "preheat/v1/pack.pb.h"

namespace preheat::daemon::cache {

/// What an entry's files amount to now.
struct EntryShape {
  const ToolRules* tool = nullptr;
  /// Without scratch files. With none, it is no entry, only something to evict.
  std::uint32_t content_files = 0;
  bool counted = false;
  bool litter = false;
  std::uint64_t signature = 0;
  /// What `LedgerEntry.screened` is once these very files are screened. 0 when they need not be.
  std::uint64_t screening = 0;
  std::uint64_t bytes = 0;
  std::uint64_t inodes = 0;
};

struct Record {
  v1::LedgerEntry entry;
  EntryShape shape;
  /// Counts up as entries appear. 0 for one that was in the stored ledger.
  std::uint64_t serial = 0;

  [[nodiscard]] bool is_screened() const {
    return shape.screening == 0 || shape.screening == entry.screened();
  }
  /// Until it is screened, it has to be taken as bound.
  [[nodiscard]] bool is_rank_bound() const {
    return shape.screening != 0 && (!is_screened() || !entry.rank_bound().empty());
  }
  [[nodiscard]] bool is_shared() const {
    return shape.content_files > 0 && shape.tool->row().share() && !entry.cleared() &&
           !is_rank_bound();
  }
};

struct UseCounts {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::set<v1::ToolUse::Cause> causes;
};

/// File events name no process, so a use belongs to every job that was running. The ledger knows no
/// files and no clock; it is told what changed, and when.
class Ledger {
 public:
  static constexpr std::uint32_t format_version = 1;
  using Records = std::map<std::string, Record, std::less<>>;
  using Counts = std::map<std::string, UseCounts>;

  Ledger() = default;
  explicit Ledger(v1::Ledger stored);
  [[nodiscard]] v1::Ledger to_message() const;

  /// A job that began under an earlier agent keeps its epoch.
  void begin_job(const std::string& id);
  /// Adds what has happened since the last job's end to the totals in `activity`.
  void end_job(const std::string& id, std::int64_t now, internal::CacheActivity& activity);
  /// Forgets the stored jobs that are not among these.
  void keep_jobs(const std::set<std::string>& ids);
  /// By tool. An entry that was written is a miss, even if it was read too.
  [[nodiscard]] Counts counts_of(const std::string& id) const;

  /// Whether a job that may have written the entry still runs.
  [[nodiscard]] bool has_running_writer(const v1::LedgerEntry& entry) const;

  void note_read(std::string_view key, std::int64_t now);
  /// `written` is false for a loss of files, and for the agent's own changes. Says whether the
  /// content is new.
  bool note_shape(const std::string& key, const EntryShape& shape, bool written, std::int64_t now);
  /// What the entry took to compile, or nothing when that is not known.
  void note_cost(std::string_view key, const std::optional<v1::CompileCost>& cost);
  void note_evicted(const std::string& key);
  [[nodiscard]] bool has_evicted(std::string_view key) const;
  /// `reason` is empty for an entry that is safe for any rank.
  void note_screened(const std::string& key, const std::string& reason);
  /// The store's entry was fetched and is bound to a rank, so it is not worth fetching again.
  void note_refused(const v1::PackedEntry& stored);
  [[nodiscard]] bool has_refused(const v1::PackedEntry& stored) const;
  /// After the clock has jumped back: moves the uses that lie in the future to before `now`, in
  /// their order. They would otherwise outlast all that is used from here on.
  void pull_back_to(std::int64_t now);
  /// After the first scan: forgets the stored entries that it did not find.
  void forget_missing();

  /// The local entry is now the store's version.
  void note_restored(const v1::PackedEntry& stored);
  /// `before` is the entry as it was when its files were read, and `packed` what they held.
  void note_published(const v1::LedgerEntry& before, const v1::PackedEntry& packed);
  /// The entry cannot be published as it is. `usable` when it is complete all the same. False when
  /// it has changed since `before`, and so gets another try.
  bool note_withheld(const std::string& key, const v1::LedgerEntry& before, bool usable);

  /// For `preheat cache clear`. With `shared`, a new generation then waits to be stored.
  void clear(bool shared);
  /// Takes in the store's generation, from a listing that began at `serial`: entries from before a
  /// clear on another node are marked. Returns the generation to write to the store first, if any.
  [[nodiscard]] std::optional<std::uint64_t> observe_generation(std::uint64_t stored,
                                                                std::uint64_t serial);
  void note_generation_stored(std::uint64_t stored);
  /// Whether entries may move between this node and a store of that generation.
  [[nodiscard]] bool is_in_generation(std::uint64_t stored) const {
    return generation() == stored && !clear_pending();
  }
  [[nodiscard]] std::uint64_t last_serial() const { return last_serial_; }

  /// Before note_shape(), for a change that is not our own: the user may have deleted the entry.
  void note_loss(const std::string& key, const EntryShape& shape, std::int64_t now);
  /// For `preheat cache clear --tool`. With `shared`, the clear then waits to be stored.
  void clear_tool(const std::string& tool, bool shared);
  /// Marks the entries that the user has deleted or cleared on other nodes. `serial` is as above.
  void observe_deletions(const Catalog& catalog, std::uint64_t serial);
  [[nodiscard]] Deletions& deletions() { return deletions_; }
  [[nodiscard]] const Deletions& deletions() const { return deletions_; }

  /// Null when there is none.
  [[nodiscard]] const Record* find(std::string_view key) const;
  [[nodiscard]] const Records& records() const { return records_; }
  [[nodiscard]] std::uint64_t epoch() const { return header_.epoch(); }
  [[nodiscard]] std::uint64_t generation() const { return header_.generation(); }
  [[nodiscard]] bool clear_pending() const { return header_.clear_pending(); }

 private:
  [[nodiscard]] bool has_jobs() const { return !header_.job_epochs().empty(); }
  void mark_cleared(std::uint64_t up_to_serial);
  void mark_tool_cleared(const std::string& tool, std::uint64_t up_to_serial);
  void note_write(v1::LedgerEntry& entry);

  /// Without its entries.
  v1::Ledger header_;
  Records records_;
  Deletions deletions_;
  std::unordered_set<std::uint64_t> evicted_;
  std::unordered_set<std::uint64_t> refused_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace preheat::daemon::cache
