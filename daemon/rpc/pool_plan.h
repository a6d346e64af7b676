/// Decides which waiting connection gets a server next, and which idle one is closed to make room.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "common/deadline.h"

namespace preheat::daemon::rpc {

/// A connection that has been idle for less is never closed.
constexpr std::chrono::seconds min_idle_time_to_close{1};

struct ServerUse {
  enum class State {
    serving,
    stopping,
    /// It has been stopping for long, so a handler is blocked.
    stuck
  };
  uid_t uid = 0;
  State state = State::serving;
  Clock::duration idle_time{};
};

/// At most one is set. They are indices.
struct PoolStep {
  std::optional<std::size_t> serve_waiting;
  std::optional<std::size_t> stop_server;
};

/// `waiting` has the users of the waiting connections, oldest first. The user with the fewest
/// servers goes first, and gets one only while more are free than that user has. So one user takes
/// half of the pool at most, the next a quarter, and so on.
[[nodiscard]] PoolStep plan_pool_step(std::size_t capacity, std::span<const ServerUse> servers,
                                      std::span<const uid_t> waiting);

}  // namespace preheat::daemon::rpc
