#include <future>

#include "daemon/cache/agent/plans.h"
#include "daemon/cache/agent/stage.h"
#include "daemon/cache/agent/transfers.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon {
namespace {

using namespace std::chrono_literals;

/// One stream rarely fills the way to a network file system.
constexpr std::size_t parallel_fetches = 4;
/// Entries are moved in this many at a time, so that the job's own events never wait long.
constexpr std::size_t install_batch = 128;

struct StagedEntry {
  const v1::PackedEntry* entry;
  std::string prefix;
};

/// Carries out one plan.
class Restoration {
 public:
  Restoration(AgentState& state, Cataloguer& cataloguer, const Catalog& catalog, RestorePlan plan,
              Transfer& moved)
      : state_(state),
        cataloguer_(cataloguer),
        catalog_(catalog),
        plan_(std::move(plan)),
        stage_(state.setup.directory()),
        moved_(moved),
        deferred_(plan_.defers) {
    for (const auto& [pack, entries] : plan_.packs) {
      if (is_lockstep(pack->manifest.entries(entries.front()))) ++lockstep_packs_left_;
    }
  }

  void run(Store& store) {
    std::vector<std::future<void>> others;
    for (std::size_t count = 1; count < std::min(parallel_fetches, plan_.packs.size()); ++count) {
      others.push_back(std::async(std::launch::async, [this] {
        Store own(state_.setup.sharing(), state_.setup.uid());
        take_packs(own);
      }));
    }
    take_packs(store);
    for (auto& other : others) other.get();
  }

  [[nodiscard]] bool missed_a_pack() const { return missed_a_pack_; }
  [[nodiscard]] bool deferred() const { return deferred_; }

 private:
  [[nodiscard]] bool is_lockstep(const v1::PackedEntry& entry) const {
    return state_.toolbox.locate(entry.key()).tool->row().lockstep();
  }

  void take_packs(Store& store) {
    for (std::size_t next = 0; (next = next_pack_++) < plan_.packs.size();) {
      const auto& [known, entries] = plan_.packs[next];
      const auto pack = cataloguer_.fetch(store, known->name);
      // The same name with other contents can only be a fault of the store's.
      if (!pack || pack->manifest().SerializeAsString() != known->manifest.SerializeAsString()) {
        missed_a_pack_ = true;
        continue;
      }
      std::vector<StagedEntry> batch;
      std::vector<StagedEntry> lockstep;
      for (const int index : entries) {
        const auto& entry = known->manifest.entries(index);
        (is_lockstep(entry) ? lockstep : batch)
            .push_back({&entry, stage_.unpack(entry, pack->content(index))});
        if (batch.size() == install_batch) install(std::exchange(batch, {}));
      }
      if (!lockstep.empty()) hold_back(std::move(lockstep));
      install(batch, known->name.bytes);
    }
  }

  /// Lockstep entries appear all together or not at all.
  void hold_back(std::vector<StagedEntry> more) {
    const auto held = held_back_.lock();
    std::ranges::move(more, std::back_inserter(*held));
    if (--lockstep_packs_left_ == 0) install(*held);
  }

  void install(const std::vector<StagedEntry>& batch, std::uint64_t fetched_bytes = 0) {
    const auto contents = state_.current_contents();
    auto& ledger = contents->ledger();
    moved_.set_bytes(moved_.bytes() + fetched_bytes);
    if (ledger.generation() != catalog_.listing().generation || ledger.clear_pending()) return;
    const bool undisturbed = state_.roster.lock()->is_undisturbed(50ms + batch.size() * 100us);
    std::uint64_t installed = 0;
    for (const auto& [entry, prefix] : batch) {
      const auto found = ledger.records().find(entry->key());
      const auto* local = found == ledger.records().end() ? nullptr : &found->second;
      if (!supersedes(*entry, local)) continue;
      if (!undisturbed &&
          !can_arrive_late(*entry, *state_.toolbox.locate(entry->key()).tool, local)) {
        deferred_ = true;
      } else if (install_one(*contents, *entry, prefix) && ++installed % install_batch == 0) {
        state_.catch_up(*contents);
      }
    }
    moved_.set_entries(moved_.entries() + installed);
    for (const auto roster = state_.roster.lock(); auto& [id, job] : roster->jobs()) {
      job.activity.set_restored_entries(job.activity.restored_entries() + installed);
    }
  }

  static bool install_one(Contents& contents, const v1::PackedEntry& entry,
                          const std::string& prefix) {
    std::vector<std::string> suffixes;
    for (const auto& file : entry.files()) suffixes.push_back(file.suffix());
    auto* record = contents.install(entry.key(), prefix, suffixes);
    if (record == nullptr) return false;
    auto& noted = record->entry;
    noted.set_changed(false);
    noted.set_revision(entry.revision());
    noted.set_files(entry.files_size());
    noted.set_content_digest(entry.content_digest());
    noted.set_arrived_at(noted.used_at());
    noted.set_used_at(std::clamp<std::int64_t>(entry.used_at(), 1, noted.arrived_at()));
    noted.set_cause(v1::ToolUse::FIRST_TIME);
    return true;
  }

  AgentState& state_;
  Cataloguer& cataloguer_;
  const Catalog& catalog_;
  const RestorePlan plan_;
  Stage stage_;
  /// Changed under the lock of the contents.
  Transfer& moved_;
  std::atomic<bool> deferred_;
  std::atomic<bool> missed_a_pack_ = false;
  std::atomic<std::size_t> next_pack_ = 0;
  Guarded<std::vector<StagedEntry>> held_back_;
  std::size_t lockstep_packs_left_ = 0;
};

RestorePlan make_plan(AgentState& state, const Catalog& catalog) {
  state.trim();  // The listing may have told of a clear.
  const auto contents = state.current_contents();
  const auto room =
      minus(scaled(*state.allowance.lock(), restore_target), contents->watcher().used());
  const bool undisturbed = state.roster.lock()->is_undisturbed();
  return plan_restore(catalog, contents->ledger(), contents->toolbox(), room, undisturbed);
}

}  // namespace

bool restore_entries(AgentState& state, Cataloguer& cataloguer, Store& store, Transfer& moved) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto catalog = cataloguer.refresh(store);
    auto plan = make_plan(state, *catalog);
    if (plan.packs.empty()) return !plan.defers;
    Restoration restoration(state, cataloguer, *catalog, std::move(plan), moved);
    restoration.run(store);
    if (!restoration.missed_a_pack()) return !restoration.deferred();
  }
  return false;
}

}  // namespace preheat::daemon
