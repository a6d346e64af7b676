#include "daemon/cache/agent/eviction.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "daemon/cache/model/eviction_plan.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

/// Whether no process has the file open or mapped, since only then does the kernel grant a write
/// lease. The access time stands in for the opens that no agent saw.
bool is_unused(const Descriptor& file, std::int64_t unused_since) {
  struct stat facts {};
  return fstat(file.get(), &facts) == 0 && facts.st_atime * 1000 < unused_since &&
         fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&  // An open meanwhile would send a fatal SIGIO.
         fcntl(file.get(), F_SETLEASE, F_WRLCK) == 0;
}

class Evictor {
 public:
  explicit Evictor(AgentState& state) : state_(state), cache_(state.cache) {}

  void run(const EvictionPolicy& policy) {
    for (const auto& key : unwanted_keys(cache_.ledger(), state_.tool_set, policy)) {
      if (!remove(key)) return;
    }
    const bool over = exceeds(cache_.watcher().used(), policy.allowance);
    if (over || policy.drop_replaced) {
      for (const auto& directory : cache_.removable_directories()) {
        if (!state_.barrier.while_idle([&] { cache_.remove_if_empty(directory); })) return;
      }
    }
    if (over) shrink(scaled(policy.allowance, eviction_target));
  }

  void run_under_jobs(const v1::Footprint& allowance, std::int64_t unused_since) {
    if (!exceeds(cache_.watcher().used(), allowance)) return;
    for (const auto& key : eviction_order_under_jobs(cache_.ledger(), unused_since)) {
      if (!exceeds(cache_.watcher().used(), scaled(allowance, eviction_target))) return;
      state_.catch_up();
      if (!can_go_under_jobs(key, unused_since)) continue;
      const auto& tool = *cache_.ledger().find(key)->shape.tool;
      cache_.remove(key, /*jobs_running=*/true);
      cache_.empty_trash();
      count_eviction(key, tool);
    }
  }

  /// A user who is never idle here would otherwise keep a bad entry that they deleted elsewhere.
  void remove_deleted_under_jobs(const Catalog& catalog) {
    for (const auto& [stored_key, revision] : catalog.deletions()) {
      const auto* record = cache_.ledger().find(stored_key);
      if (record == nullptr || record->shape.content_files == 0 || !record->entry.cleared())
        continue;
      const std::string key(stored_key);
      if (record->shape.tool->evicts_under_jobs() && !record->is_rank_bound() &&
          can_go_under_jobs(key, /*unused_since=*/INT64_MAX)) {
        cache_.remove(key, /*jobs_running=*/true);
      }
    }
    cache_.empty_trash();
  }

 private:
  [[nodiscard]] bool can_go_under_jobs(const std::string& key, std::int64_t unused_since) {
    const auto* record = cache_.ledger().find(key);
    if (record == nullptr || record->entry.opened_at() >= unused_since) return false;
    const bool goes_in_one_step =
        record->shape.content_files == 1 || cache_.watcher().has_directory(key);
    return goes_in_one_step && std::ranges::all_of(cache_.members_of(key), [&](const auto& member) {
             return is_unused(cache_.peek(member.path), unused_since);
           });
  }

  void count_eviction(const std::string& key, const ToolRules& tool) {
    ++(*state_.activity.mutable_evictions())[tool.name()];
    cache_.ledger().note_evicted(key);
  }

  void shrink(const v1::Footprint& target) {
    // If one rank's graph went and another's stayed, the job that uses both could hang.
    std::int64_t broken_job = -1;
    for (const auto& victim : eviction_order(cache_.ledger(), state_.tool_set)) {
      const bool over = exceeds(cache_.watcher().used(), target);
      if (!over && victim.used_at != broken_job) return;
      if (!over && !victim.goes_with_its_job) continue;
      if (!remove(victim.key)) return;
      if (victim.goes_with_its_job) broken_job = victim.used_at;
    }
  }

  /// False when a job has started.
  bool remove(const std::string& key) {
    const auto* record = cache_.ledger().find(key);
    if (record == nullptr) return true;
    const bool is_eviction = record->shape.content_files > 0 && !record->entry.cleared();
    const auto* tool = record->shape.tool;
    if (!state_.barrier.while_idle([&] { cache_.remove(key); })) return false;
    cache_.empty_trash();
    if (is_eviction) count_eviction(key, *tool);
    // Our own removals are events too, and must not fill the kernel's queue.
    if (++removed_ % 256 == 0) state_.catch_up();
    return true;
  }

  AgentState& state_;
  LocalCache& cache_;
  std::size_t removed_ = 0;
};

}  // namespace

std::optional<v1::Footprint> trim_cache(AgentState& state, std::optional<double> unused_seconds) {
  state.catch_up();
  const auto now = eviction_time();
  state.clock.observe(read_clocks());
  state.cache.ledger().pull_back_to(now);
  const auto ago = [&](double seconds) {
    return now - static_cast<std::int64_t>(state.clock.stretch(Seconds(seconds)).count() * 1000);
  };
  if (state.barrier.jobs_running()) {
    if (state.catalog) Evictor(state).remove_deleted_under_jobs(*state.catalog);
    Evictor(state).run_under_jobs(state.allowance, ago(state.setup.evict_unused_seconds()));
    return std::nullopt;
  }
  const auto before = state.cache.watcher().used();
  Evictor(state).run({.allowance = state.allowance,
                      .unused_since = ago(unused_seconds.value_or(state.setup.max_age_seconds())),
                      .drop_replaced = unused_seconds.has_value()});
  return minus(before, state.cache.watcher().used());
}

}  // namespace preheat::daemon::cache
