/// Decides when a user's cache agent is needed outside a job's start and end.
#pragma once

#include "common/deadline.h"
#include "preheat/v1/state.pb.h"

namespace preheat::daemon::cache {

/// One user's situation now.
struct AgentFacts {
  v1::CacheUsage usage;
  v1::Footprint allowance;
  bool has_jobs = false;
  bool has_agent = false;
  bool sharing_paused = false;
  Clock::duration publish_interval{};
};

[[nodiscard]] bool has_work(const AgentFacts& facts);

/// What the supervisor has asked of one user's agents so far.
struct AgentHistory {
  Clock::time_point last_call;
  Clock::time_point last_refresh;
  /// Refreshes since everything was last published.
  unsigned retries = 0;
  /// What the agent was last told.
  bool knows_sharing_paused = false;
  /// The user has a directory that no agent has measured.
  bool usage_unknown = false;

  /// Whether the agent should now measure, evict and publish. If so, that is noted as done.
  [[nodiscard]] bool take_refresh(const AgentFacts& facts, Clock::time_point now);
  /// Whether the agent can be dismissed.
  [[nodiscard]] bool is_idle(const AgentFacts& facts, Clock::time_point now) const;
};

}  // namespace preheat::daemon::cache
