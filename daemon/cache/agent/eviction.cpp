#include "daemon/cache/agent/eviction.h"

#include "daemon/cache/model/eviction_plan.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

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

 private:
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
    if (is_eviction) {
      ++(*state_.activity.mutable_evictions())[tool->name()];
      cache_.ledger().note_evicted(key);
    }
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
  if (state.barrier.jobs_running()) return std::nullopt;
  const Seconds age =
      state.clock.stretch(Seconds(unused_seconds.value_or(state.setup.max_age_seconds())));
  const auto before = state.cache.watcher().used();
  Evictor(state).run({.allowance = state.allowance,
                      .unused_since = now - static_cast<std::int64_t>(age.count() * 1000),
                      .drop_replaced = unused_seconds.has_value()});
  return minus(before, state.cache.watcher().used());
}

}  // namespace preheat::daemon::cache
