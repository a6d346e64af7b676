/// What `preheat cache` asks for: listing, publishing, pruning and clearing users' caches.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "daemon/cache/agent_supervisor.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon::cache {

/// One call's work. `owner` is a user, or else everybody.
class CacheCommands {
 public:
  CacheCommands(AgentSupervisor& agents, const UserStatistics& statistics, const Storage& storage,
                std::optional<uid_t> owner, std::function<bool()> cancelled);

  [[nodiscard]] v1::ListCachesResponse list();
  /// One user's failure is thrown only after the others have had their turn.
  [[nodiscard]] v1::SyncCachesResponse sync();
  [[nodiscard]] v1::PruneCachesResponse prune(Seconds unused_for);
  [[nodiscard]] v1::ClearCachesResponse clear();
  /// `tools` is the node's table, which must have the name.
  [[nodiscard]] v1::ClearToolCacheResponse clear_tool(const std::string& name,
                                                      std::span<const internal::Tool> tools);

 private:
  template <typename Response>
  [[nodiscard]] Response ask_to_clear(const internal::AgentRequest& request);
  void ask_each(const internal::AgentRequest& request, Clock::duration time_limit,
                const std::function<void(uid_t, const internal::AgentReply&)>& take);

  AgentSupervisor& agents_;
  const UserStatistics& statistics_;
  std::optional<uid_t> owner_;
  /// Those that have a directory here.
  std::vector<uid_t> users_;
  std::function<bool()> cancelled_;
};

}  // namespace preheat::daemon::cache
