/// What the threads of a keeper share.
#pragma once

#include <optional>

#include "common/guarded.h"
#include "daemon/base/wall_clock.h"
#include "daemon/cache/agent/contents.h"
#include "daemon/cache/model/running_jobs.h"

namespace preheat::daemon {

/// What the daemon has yet to hear, and how the store is doing.
struct News {
  internal::CacheActivity activity;
  std::string store_problem;
};

/// Locks are taken in the order of the members, and none is held while the store is used.
struct AgentState {
  explicit AgentState(internal::AgentSetup given)
      : setup(std::move(given)),
        toolbox(setup.tools(), setup.platform()),
        contents(setup.directory(), toolbox),
        allowance(setup.allowance()) {
    clock.observe(read_clocks());
  }

  /// The contents, with all events so far taken in.
  [[nodiscard]] Guarded<Contents>::Access<Contents> current_contents();
  void catch_up(Contents& locked);
  /// Evicts as far as no job is in the way, and says how much that freed; nothing while a job is
  /// running. `unused_seconds` makes it a prune, which also drops other drivers' caches.
  std::optional<v1::Footprint> trim(std::optional<double> unused_seconds = std::nullopt);
  void add_news(const internal::CacheActivity& more);

  const internal::AgentSetup setup;
  /// Its platform is read and set only under the lock of `contents`.
  Toolbox toolbox;
  /// Likewise. The daemon has allowed for the jumps before the keeper's start.
  JumpLog clock;
  Guarded<Contents> contents;
  Guarded<Roster> roster;
  Guarded<News> news;
  Guarded<v1::Footprint> allowance;
};

}  // namespace preheat::daemon
