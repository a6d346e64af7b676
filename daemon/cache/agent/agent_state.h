/// All that a cache agent knows. One thread owns it, and workers reach it through that thread.
#pragma once

#include <memory>

#include "daemon/base/wall_clock.h"
#include "daemon/cache/agent/event_loop.h"
#include "daemon/cache/agent/local_cache.h"
#include "daemon/cache/agent/rank_isolation.h"
#include "daemon/cache/agent/start_barrier.h"
#include "daemon/cache/model/catalog.h"
#include "daemon/cache/model/running_jobs.h"

namespace preheat::daemon::cache {

struct AgentState {
  AgentState(const internal::AgentSetup& given, StartBarrier& start_barrier)
      : setup(given),
        barrier(start_barrier),
        tool_set(setup.tools(), setup.platform()),
        cache(setup.directory(), tool_set),
        isolation(cache, barrier),
        allowance(setup.allowance()) {
    clock.observe(read_clocks());
  }

  /// Takes in all file events so far.
  void catch_up() {
    // What passes between a view and the lasting directories comes back as an event.
    for (int round = 0; round < 3; ++round) {
      if (cache.catch_up()) jobs.note_write(Clock::now());
      if (!isolation.update()) break;
    }
  }

  const internal::AgentSetup& setup;
  StartBarrier& barrier;
  ToolSet tool_set;
  LocalCache cache;
  RankIsolation isolation;
  RunningJobs jobs;
  v1::Footprint allowance;
  /// The daemon has allowed for the jumps before the agent's start.
  JumpLog clock;
  /// From the last listing of the shared store. Null before the first.
  std::shared_ptr<const Catalog> catalog;
  /// What the last restore left in the store; see CacheUsage.
  std::uint64_t entries_waiting_for_idle = 0;
  std::uint64_t entries_without_room = 0;
  /// What the daemon has not been told yet.
  internal::CacheActivity activity;
};

/// A worker's only way to the state. Values go in and out; no reference into the state may.
class StateOwner {
 public:
  StateOwner(EventLoop& loop, AgentState& state) : loop_(loop), state_(state) {}

  /// Runs `work` on the owning thread with the state up to date, and waits for its result.
  template <typename Work>
  auto call(const Work& work) const {
    return loop_.call([&] {
      state_.catch_up();
      return work(state_);
    });
  }

 private:
  EventLoop& loop_;
  AgentState& state_;
};

}  // namespace preheat::daemon::cache
