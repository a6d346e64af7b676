#include <future>

#include "daemon/cache/agent/eviction.h"
#include "daemon/cache/agent/numba_entry.h"
#include "daemon/cache/agent/transfers.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/model/restore_plan.h"

namespace preheat::daemon::cache {
namespace {

/// One stream rarely fills the link to a network file system.
constexpr std::size_t parallel_fetches = 4;
/// Fewer, so that they leave the small entries most of that link.
constexpr std::size_t parallel_large_fetches = 2;
/// Entries are moved in this many at a time, so that the job's own events never wait long.
constexpr std::size_t install_batch = 128;
/// A generous guess at the time that moving one entry in takes.
constexpr std::chrono::microseconds install_time(100);

/// Carries out one plan, for the entries of one size.
class Restoration {
 public:
  Restoration(const TransferContext& context, std::shared_ptr<const Catalog> catalog,
              RestorePlan plan, SizeClass size, Transfer& moved)
      : context_(context),
        catalog_(std::move(catalog)),
        packs_(std::move(size == SizeClass::small ? plan.packs : plan.large_packs)),
        threads_(size == SizeClass::small ? parallel_fetches : parallel_large_fetches),
        stage_(std::make_shared<Stage>(context.setup.directory())),
        moved_(moved),
        deferred_(plan.deferred > 0),
        group_(std::move(plan.group)) {}

  void run() {
    context_.owner.call([this](AgentState& state) { install_waiting(state); });
    std::vector<std::future<void>> others;
    for (std::size_t count = 1; count < std::min(threads_, packs_.size()); ++count) {
      others.push_back(std::async(std::launch::async, [this] {
        auto own = context_.store.another();
        fetch_packs(own);
      }));
    }
    fetch_packs(context_.store);
    for (auto& other : others) other.get();
  }

  [[nodiscard]] bool missed_a_pack() const { return missed_a_pack_; }
  [[nodiscard]] bool deferred() const { return deferred_; }

 private:
  void fetch_packs(Store& store) {
    for (std::size_t next = 0; (next = next_pack_++) < packs_.size();) {
      const auto& selection = packs_[next];
      const auto read = [&](PackReader& pack) { unpack(selection, pack); };
      if (!context_.catalogs.fetch(store, *selection.pack, read)) missed_a_pack_ = true;
    }
  }

  void unpack(const Selection& selection, PackReader& pack) {
    std::vector<StagedEntry> batch;
    const auto hand_over = [&](AgentState& state) { install(state, std::exchange(batch, {})); };
    for (const int index : selection.entries) {
      batch.push_back({catalog_, stage_, &selection.pack->manifest.entries(index),
                       stage_->unpack(pack, index)});
      if (batch.size() == install_batch) context_.owner.call(hand_over);
    }
    context_.owner.call([&](AgentState& state) {
      moved_.set_bytes(moved_.bytes() + pack.fetched_bytes());
      hand_over(state);
      install_group(state);
    });
  }

  // The rest runs on the state's thread.

  /// What an earlier restore has fetched is not fetched again.
  void install_waiting(AgentState& state) {
    std::vector<StagedEntry> ready;
    for (auto& selection : packs_) {
      std::erase_if(selection.entries, [&](int index) {
        const auto& entry = selection.pack->manifest.entries(index);
        if (!is_waiting(entry)) return false;
        ready.push_back(std::move(context_.waiting.extract(entry.key()).mapped()));
        return true;
      });
    }
    std::erase_if(packs_, [](const Selection& selection) { return selection.entries.empty(); });
    install(state, ready);
    install_group(state);
  }

  void install(AgentState& state, const std::vector<StagedEntry>& batch) {
    context_.deletion_watch.check();
    for (const auto& staged : batch) {
      if (!is_wanted(state, *staged.entry)) continue;
      const auto& key = staged.entry->key();
      const auto& tool = *state.tool_set.locate(key).tool;
      if (arrives_together(tool)) {
        context_.waiting[key] = staged;
      } else if (can_arrive_late(*staged.entry, tool, state.cache.ledger().find(key))) {
        move_in(state, staged);
      } else if (!state.barrier.while_idle([&] { move_in(state, staged); }) &&
                 !move_in_renumbered(state, staged)) {
        context_.waiting[key] = staged;
        deferred_ = true;
      }
    }
    state.cache.empty_trash();
  }

  /// The group appears in one step or not at all. It is not begun when a job would wait for it.
  void install_group(AgentState& state) {
    std::erase_if(group_, [&](const auto* entry) { return !is_wanted(state, *entry); });
    const auto is_here = [&](const auto* entry) { return is_waiting(*entry); };
    if (group_.empty() || !std::ranges::all_of(group_, is_here)) return;
    const auto group = std::exchange(group_, {});
    const auto install_all = [&] {
      for (const auto* entry : group)
        move_in(state, context_.waiting.extract(entry->key()).mapped());
    };
    const bool has_time = after(group.size() * install_time) < state.barrier.next_start();
    if (!has_time || !state.barrier.while_idle(install_all)) deferred_ = true;
    state.cache.empty_trash();
  }

  [[nodiscard]] bool is_waiting(const v1::PackedEntry& entry) const {
    const auto found = context_.waiting.find(entry.key());
    return found != context_.waiting.end() && version_of(*found->second.entry) == version_of(entry);
  }

  [[nodiscard]] bool is_wanted(const AgentState& state, const v1::PackedEntry& entry) const {
    const auto& ledger = state.cache.ledger();
    // The latest catalog, since a publisher may have listed the store meanwhile.
    const bool is_deleted = entry.revision() < state.catalog->deleted_below(entry.key()) ||
                            ledger.deletions().bars(entry);
    return !is_deleted && ledger.is_in_generation(catalog_->listing().generation) &&
           supersedes(entry, ledger.find(entry.key()));
  }

  void move_in(AgentState& state, const StagedEntry& staged) {
    if (!state.cache.install(*staged.entry, staged.prefix)) return;
    state.jobs.note_restored(1);
    moved_.set_entries(moved_.entries() + 1);
    // Our own renames are events too, and must not fill the kernel's queue.
    if (moved_.entries() % install_batch == 0) state.catch_up();
  }

  /// False unless it is a new entry of Numba's.
  bool move_in_renumbered(AgentState& state, StagedEntry staged) {
    if (state.cache.ledger().find(staged.entry->key()) != nullptr) return false;
    const auto renumbered = renumber_numba_entry(*staged.entry, staged.prefix, state.tool_set);
    if (!renumbered) return false;
    staged.entry = &*renumbered;
    move_in(state, staged);
    return true;
  }

  const TransferContext& context_;
  const std::shared_ptr<const Catalog> catalog_;
  std::vector<Selection> packs_;
  const std::size_t threads_;
  const std::shared_ptr<Stage> stage_;
  std::atomic<bool> missed_a_pack_ = false;
  std::atomic<std::size_t> next_pack_ = 0;
  // While packs are being fetched, only the state's thread touches these.
  Transfer& moved_;
  bool deferred_;
  std::vector<const v1::PackedEntry*> group_;
};

RestorePlan restore_plan(AgentState& state, const Catalog& catalog, WaitingEntries& waiting) {
  trim_cache(state);  // The listing may have told of a clear.
  const auto& ledger = state.cache.ledger();
  std::erase_if(waiting, [&](const auto& each) {
    const auto* stored = catalog.winner(each.first);
    return stored == nullptr || version_of(*stored) != version_of(*each.second.entry) ||
           !supersedes(*stored, ledger.find(each.first));
  });
  const auto room_below = [&](double part) {
    return minus(scaled(state.allowance, part), state.cache.watcher().used());
  };
  const auto room = room_below(restore_target);
  auto plan = plan_restore(catalog, ledger, state.tool_set, room, state.barrier.jobs_running(),
                           minus(room_below(hot_restore_target), room));
  state.entries_waiting_for_idle = plan.deferred;
  state.entries_without_room = plan.without_room;
  return plan;
}

}  // namespace

Restored restore_entries(const TransferContext& context, SizeClass size, Transfer& moved) {
  bool has_large = false;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const auto catalog = refresh_catalog(context);
    auto plan = context.owner.call(
        [&](AgentState& state) { return restore_plan(state, *catalog, context.waiting); });
    has_large = size == SizeClass::small && !plan.large_packs.empty();
    if ((size == SizeClass::small ? plan.packs : plan.large_packs).empty())
      return {plan.deferred == 0, has_large};
    Restoration restoration(context, catalog, std::move(plan), size, moved);
    restoration.run();
    if (!restoration.missed_a_pack()) return {!restoration.deferred(), has_large};
  }
  return {false, has_large};
}

}  // namespace preheat::daemon::cache
