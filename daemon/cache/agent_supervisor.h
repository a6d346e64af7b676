/// Starts a user's cache agent when there is work for it, and dismisses it when there is none.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/cache/agent_link.h"
#include "daemon/cache/agent_schedule.h"
#include "daemon/cache/cache_counters.h"
#include "daemon/cache/user_statistics.h"
#include "daemon/inventory/monitor.h"

namespace preheat::daemon::cache {

/// Safe from any thread. Each user has a lock of their own, so one user's agent, however slow to
/// start or to read, delays no other user's job.
class AgentSupervisor {
 public:
  AgentSupervisor(const Config& config, State& state, Storage& storage,
                  const InventoryMonitor& inventory, JobTable& jobs, UserStatistics& statistics,
                  CacheCounters& counters);
  AgentSupervisor(const AgentSupervisor&) = delete;
  AgentSupervisor& operator=(const AgentSupervisor&) = delete;
  /// Gives the agents a moment to save.
  ~AgentSupervisor();

  /// Calls the user's agent, which is started if need be. Throws like AgentLink::call.
  internal::AgentReply call(uid_t uid, internal::AgentRequest request, Deadline deadline,
                            const std::function<bool()>& give_up = {});
  /// For an agent that does not respond. The next call starts another.
  void dismiss(uid_t uid);

  /// Enforces the quotas, retries publishing, and dismisses idle agents. For one thread, about once
  /// a second.
  void maintain();
  /// Whether no agent has a job or anything to publish.
  [[nodiscard]] bool is_quiet();

 private:
  struct Slot {
    std::shared_ptr<AgentLink> agent;
    ino_t directory_inode = 0;
    /// Of the user's last job.
    std::optional<gid_t> gid;
    AgentHistory history{.last_refresh = Clock::now()};
  };
  struct Leaving {
    std::shared_ptr<AgentLink> agent;
    Deadline kill_at;
  };

  [[nodiscard]] Guarded<Slot>& slot_of(uid_t uid);
  [[nodiscard]] bool is_sharing_paused() const;
  [[nodiscard]] internal::AgentSetup setup_for(uid_t uid, Slot& slot);
  /// Starts the agent if need be, and adds to `request` what every request carries.
  [[nodiscard]] std::shared_ptr<AgentLink> agent_for(uid_t uid, internal::AgentRequest& request);
  void receive(uid_t uid, internal::AgentReply& reply);
  void refresh(uid_t uid);
  void dismiss(Slot& slot);
  void reap();

  const Config& config_;
  State& state_;
  Storage& storage_;
  const InventoryMonitor& inventory_;
  JobTable& jobs_;
  UserStatistics& statistics_;
  CacheCounters& counters_;
  /// A slot is never removed, so a reference to one stays valid.
  Guarded<std::map<uid_t, Guarded<Slot>>> slots_;
  Guarded<std::vector<Leaving>> leaving_;
  Deadline next_match_;
};

}  // namespace preheat::daemon::cache
