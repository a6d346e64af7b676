#include "daemon/cache/agent/agent_state.h"

#include "daemon/cache/agent/eviction.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon {

Guarded<Contents>::Access<Contents> AgentState::current_contents() {
  catch_up(*contents.lock());
  return contents.lock();
}

void AgentState::catch_up(Contents& locked) {
  if (locked.catch_up()) roster.lock()->note_write();
}

std::optional<v1::Footprint> AgentState::trim(std::optional<double> unused_seconds) {
  const auto locked = current_contents();
  const auto undisturbed = [&] { return roster.lock()->is_undisturbed(); };
  const auto now = eviction_time();
  clock.observe(read_clocks());
  locked->ledger().pull_back_to(now);
  if (!undisturbed()) return std::nullopt;
  const Seconds age = clock.stretch(Seconds(unused_seconds.value_or(setup.max_age_seconds())));
  const EvictionPolicy policy{*allowance.lock(),
                              now - static_cast<std::int64_t>(age.count() * 1000),
                              unused_seconds.has_value()};
  const auto before = locked->watcher().used();
  internal::CacheActivity evictions;
  evict(*locked, policy, undisturbed, evictions);
  add_news(evictions);
  return minus(before, locked->watcher().used());
}

void AgentState::add_news(const internal::CacheActivity& more) {
  const auto locked = news.lock();
  auto& sum = locked->activity;
  for (const auto& [tool, count] : more.hits()) (*sum.mutable_hits())[tool] += count;
  for (const auto& [tool, count] : more.misses()) (*sum.mutable_misses())[tool] += count;
  for (const auto& [tool, count] : more.evictions()) (*sum.mutable_evictions())[tool] += count;
  sum.set_lost_events(sum.lost_events() + more.lost_events());
  sum.set_skipped_packs(sum.skipped_packs() + more.skipped_packs());
  sum.set_withheld_entries(sum.withheld_entries() + more.withheld_entries());
  sum.set_abandoned_children(sum.abandoned_children() + more.abandoned_children());
  sum.mutable_transfers()->MergeFrom(more.transfers());
}

}  // namespace preheat::daemon
