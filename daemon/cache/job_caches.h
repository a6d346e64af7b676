/// Gives a job its caches, and tells what it did with them.
#pragma once

#include "daemon/cache/agent_supervisor.h"

namespace preheat::daemon::cache {

/// Safe from any thread.
class JobCaches {
 public:
  JobCaches(const Config& config, Storage& storage, const InventoryMonitor& inventory,
            JobTable& jobs, UserStatistics& statistics, AgentSupervisor& agents)
      : config_(config),
        storage_(storage),
        inventory_(inventory),
        jobs_(jobs),
        statistics_(statistics),
        agents_(agents) {}

  /// The longest that prepare() takes.
  [[nodiscard]] Seconds time_limit() const;
  /// For a job that is starting in the table. Returns before `deadline`, or throws Unmanaged.
  [[nodiscard]] v1::JobEnvironment prepare(const std::string& id, uid_t uid, Deadline deadline);

  /// Both fill in the job's activity, which is marked as incomplete when the agent does not
  /// respond.
  void describe(v1::Job& job);
  void finish(v1::Job& job);

 private:
  [[nodiscard]] bool is_within_quota(uid_t uid) const;
  void admit(const std::string& id, uid_t uid, Deadline deadline);
  void ask_agent(const internal::AgentRequest& request, v1::Job& job);

  const Config& config_;
  Storage& storage_;
  const InventoryMonitor& inventory_;
  JobTable& jobs_;
  UserStatistics& statistics_;
  AgentSupervisor& agents_;
};

}  // namespace preheat::daemon::cache
