#include "daemon/cache/agent_schedule.h"

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;

/// An idle agent stays this long, so that the next job of an array need not wait for a scan.
constexpr auto agent_linger = 15s;
/// Entries expire by age even when their user runs no job.
constexpr auto refresh_interval = 6h;
constexpr unsigned max_doublings = 6;

bool needs_refresh(const AgentHistory& history, const AgentFacts& facts, Clock::time_point now) {
  const auto waited = now - history.last_refresh;
  const auto& usage = facts.usage;
  if (facts.has_agent && history.knows_sharing_paused != facts.sharing_paused) return true;
  if (facts.has_jobs && !facts.has_agent) return now - history.last_call > 2s;
  if (facts.has_jobs) return exceeds(usage.used(), facts.allowance) && waited > 30s;
  if (!usage.ages().empty() && exceeds(usage.used(), facts.allowance)) return waited > 2s;
  if (usage.unpublished_entries() > 0 && !facts.has_agent && !facts.sharing_paused) {
    const bool is_first_try = usage.store_problem().empty() && history.retries == 0;
    return is_first_try || waited > facts.publish_interval * (1 << history.retries);
  }
  return history.usage_unknown || (waited >= refresh_interval && !usage.ages().empty());
}

}  // namespace

bool has_work(const AgentFacts& facts) {
  const auto& usage = facts.usage;
  return facts.has_jobs || (facts.has_agent && usage.transferring()) ||
         (usage.unpublished_entries() > 0 && usage.store_problem().empty() &&
          !facts.sharing_paused);
}

bool AgentHistory::take_refresh(const AgentFacts& facts, Clock::time_point now) {
  if (facts.usage.unpublished_entries() == 0) retries = 0;
  if (!needs_refresh(*this, facts, now)) return false;
  last_refresh = now;
  retries = std::min(retries + 1, max_doublings);
  usage_unknown = false;
  return true;
}

bool AgentHistory::is_idle(const AgentFacts& facts, Clock::time_point now) const {
  return now - last_call > agent_linger && !has_work(facts);
}

}  // namespace preheat::daemon::cache
