#include "daemon/rpc/pool_plan.h"

#include <algorithm>
#include <map>

namespace preheat::daemon::rpc {

PoolStep plan_pool_step(std::size_t capacity, std::span<const ServerUse> servers,
                        std::span<const uid_t> waiting) {
  if (waiting.empty()) return {};
  std::map<uid_t, std::size_t> held;
  for (const auto& server : servers) ++held[server.uid];
  const auto next = std::ranges::min_element(waiting, {}, [&](uid_t uid) { return held[uid]; });
  if (held[*next] + servers.size() < capacity) return {.serve_waiting = next - waiting.begin()};

  const auto soon_free = std::ranges::count(servers, ServerUse::State::stopping, &ServerUse::state);
  if (soon_free >= std::ssize(waiting)) return {};
  // The longest idle connection of the user with the most, who has no fewer than the one who waits.
  const auto rank = [&](const ServerUse& server) {
    return std::pair(held[server.uid], server.idle_time);
  };
  PoolStep step;
  for (std::size_t index = 0; index < servers.size(); ++index) {
    const auto& server = servers[index];
    const bool may_stop = server.state == ServerUse::State::serving &&
                          server.idle_time >= min_idle_time_to_close &&
                          held[server.uid] >= held[*next];
    if (may_stop && (!step.stop_server || rank(server) > rank(servers[*step.stop_server]))) {
      step.stop_server = index;
    }
  }
  return step;
}

}  // namespace preheat::daemon::rpc
