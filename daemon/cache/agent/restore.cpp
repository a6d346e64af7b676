#include <future>

#include "daemon/cache/agent/eviction.h"
#include "daemon/cache/agent/stage.h"
#include "daemon/cache/agent/transfers.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/model/restore_plan.h"

namespace preheat::daemon::cache {
namespace {

/// One stream rarely fills the link to a network file system.
constexpr std::size_t parallel_fetches = 4;
/// Entries are moved in this many at a time, so that the job's own events never wait long.
constexpr std::size_t install_batch = 128;
/// A generous guess at the time that moving one entry in takes.
constexpr std::chrono::microseconds install_time(100);

struct StagedEntry {
  const v1::PackedEntry* entry;
  std::string prefix;
};

/// Carries out one plan.
class Restoration {
 public:
  Restoration(const TransferContext& context, const Catalog& catalog, RestorePlan plan,
              Transfer& moved)
      : context_(context),
        generation_(catalog.listing().generation),
        plan_(std::move(plan)),
        stage_(context.setup.directory()),
        moved_(moved),
        deferred_(plan_.defers) {
    for (const auto& [pack, entries] : plan_.packs) {
      if (is_in_group(pack->manifest.entries(entries.front()))) ++group_packs_left_;
    }
  }

  void run() {
    std::vector<std::future<void>> others;
    for (std::size_t count = 1; count < std::min(parallel_fetches, plan_.packs.size()); ++count) {
      others.push_back(std::async(std::launch::async, [this] {
        Store own(context_.setup.sharing(), context_.setup.uid());
        fetch_packs(own);
      }));
    }
    fetch_packs(context_.store);
    for (auto& other : others) other.get();
  }

  [[nodiscard]] bool missed_a_pack() const { return missed_a_pack_; }
  [[nodiscard]] bool deferred() const { return deferred_; }

 private:
  [[nodiscard]] bool is_in_group(const v1::PackedEntry& entry) const {
    return arrives_together(*context_.tool_set.locate(entry.key()).tool);
  }

  void fetch_packs(Store& store) {
    for (std::size_t next = 0; (next = next_pack_++) < plan_.packs.size();) {
      const auto& [known, entries] = plan_.packs[next];
      const auto pack = context_.catalogs.fetch(store, known->name);
      // The same name with other contents can only be a fault of the store's.
      if (!pack || pack->manifest().SerializeAsString() != known->manifest.SerializeAsString()) {
        missed_a_pack_ = true;
        continue;
      }
      std::vector<StagedEntry> batch;
      std::vector<StagedEntry> group;
      const auto hand_over = [&](AgentState& state) { install(state, std::exchange(batch, {})); };
      for (const int index : entries) {
        const auto& entry = known->manifest.entries(index);
        (is_in_group(entry) ? group : batch)
            .push_back({&entry, stage_.unpack(entry, pack->content(index))});
        if (batch.size() == install_batch) context_.owner.call(hand_over);
      }
      context_.owner.call([&, bytes = known->name.bytes](AgentState& state) {
        moved_.set_bytes(moved_.bytes() + bytes);
        if (!group.empty()) add_to_group(state, group);
        hand_over(state);
      });
    }
  }

  // The rest runs on the state's thread.

  void install(AgentState& state, const std::vector<StagedEntry>& batch) {
    for (const auto& staged : batch) {
      if (!is_wanted(state, *staged.entry)) continue;
      const auto& key = staged.entry->key();
      if (can_arrive_late(*staged.entry, *state.tool_set.locate(key).tool,
                          state.cache.ledger().find(key))) {
        move_in(state, staged);
      } else if (!state.barrier.while_idle([&] { move_in(state, staged); })) {
        deferred_ = true;
      }
    }
    state.cache.empty_trash();
  }

  /// The group appears in one step or not at all. It is not begun when a job would wait for it.
  void add_to_group(AgentState& state, const std::vector<StagedEntry>& more) {
    group_.insert(group_.end(), more.begin(), more.end());
    if (--group_packs_left_ > 0) return;
    const auto install_all = [&] {
      for (const auto& staged : group_) {
        if (is_wanted(state, *staged.entry)) move_in(state, staged);
      }
    };
    const bool has_time = after(group_.size() * install_time) < state.barrier.next_start();
    if (!has_time || !state.barrier.while_idle(install_all)) deferred_ = true;
  }

  [[nodiscard]] bool is_wanted(const AgentState& state, const v1::PackedEntry& entry) const {
    const auto& ledger = state.cache.ledger();
    return ledger.is_in_generation(generation_) && supersedes(entry, ledger.find(entry.key()));
  }

  void move_in(AgentState& state, const StagedEntry& staged) {
    if (!state.cache.install(*staged.entry, staged.prefix)) return;
    state.jobs.note_restored(1);
    moved_.set_entries(moved_.entries() + 1);
    // Our own renames are events too, and must not fill the kernel's queue.
    if (moved_.entries() % install_batch == 0) state.catch_up();
  }

  const TransferContext& context_;
  const std::uint64_t generation_;
  const RestorePlan plan_;
  Stage stage_;
  std::atomic<bool> missed_a_pack_ = false;
  std::atomic<std::size_t> next_pack_ = 0;
  // While packs are being fetched, only the state's thread touches these.
  Transfer& moved_;
  bool deferred_;
  std::vector<StagedEntry> group_;
  std::size_t group_packs_left_ = 0;
};

RestorePlan restore_plan(AgentState& state, const Catalog& catalog) {
  trim_cache(state);  // The listing may have told of a clear.
  const auto room = minus(scaled(state.allowance, restore_target), state.cache.watcher().used());
  return plan_restore(catalog, state.cache.ledger(), state.tool_set, room,
                      state.barrier.jobs_running());
}

}  // namespace

bool restore_entries(const TransferContext& context, Transfer& moved) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto catalog = refresh_catalog(context);
    auto plan =
        context.owner.call([&](AgentState& state) { return restore_plan(state, *catalog); });
    if (plan.packs.empty()) return !plan.defers;
    Restoration restoration(context, *catalog, std::move(plan), moved);
    restoration.run();
    if (!restoration.missed_a_pack()) return !restoration.deferred();
  }
  return false;
}

}  // namespace preheat::daemon::cache
