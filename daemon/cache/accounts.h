/// Each user's standing on this node: what their caches hold, their jobs, and their keeper.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/cache/agent_link.h"
#include "daemon/cache/cache_counters.h"
#include "daemon/cache/storage.h"
#include "daemon/inventory/monitor.h"

namespace preheat::daemon {

/// Starts a keeper when there is work for one, and dismisses it when there is none. No method
/// waits for a keeper while it holds the lock that the others need.
class Accounts {
 public:
  Accounts(const Config& config, State& state, Storage& storage, const InventoryMonitor& inventory,
           CacheCounters& events);
  Accounts(const Accounts&) = delete;
  Accounts& operator=(const Accounts&) = delete;
  /// Gives the keepers a moment to save.
  ~Accounts();

  /// Notes that a job uses the user's caches. Throws Unmanaged when a job should not start on them.
  void admit_job(uid_t uid, gid_t gid, const std::string& job_id);
  /// The same for a job that is running already.
  void resume_job(uid_t uid, gid_t gid, const std::string& job_id);
  void release_job(uid_t uid, const std::string& job_id);

  /// Calls the user's keeper, which is started if need be. Throws like AgentLink::call.
  internal::AgentReply call(uid_t uid, internal::AgentRequest request, Deadline deadline,
                            const std::function<bool()>& give_up = {});
  /// Replaces a keeper that does not answer.
  void dismiss_keeper(uid_t uid);

  /// Applies the limits, and starts and dismisses keepers. To be called about once a second.
  void maintain();
  /// Whether no keeper has a job or anything to publish.
  [[nodiscard]] bool is_quiet() const;

  /// As last reported; never waits.
  [[nodiscard]] std::vector<v1::UserCache> describe() const;
  [[nodiscard]] v1::Footprint used() const;

 private:
  struct Account {
    v1::StoredAccount stored;
    std::optional<gid_t> gid;
    std::set<std::string> jobs;
    /// Admitted, but not yet given to a keeper.
    std::set<std::string> new_jobs;
    /// What it may keep while the node is over its limit.
    std::optional<v1::Footprint> squeeze;
    std::shared_ptr<AgentLink> keeper;
    ino_t directory_inode = 0;
    Clock::time_point last_call;
    Clock::time_point last_survey;
    unsigned failed_retries = 0;
    bool knows_sharing_paused = false;
  };
  struct Dismissed {
    std::shared_ptr<AgentLink> keeper;
    Deadline kill_at;
  };

  // These need the lock.
  Account& account_of(uid_t uid);
  [[nodiscard]] v1::Footprint total() const;
  [[nodiscard]] v1::Footprint allowance(const Account& account) const;
  [[nodiscard]] v1::Footprint allowance(const Account& account, const v1::Footprint& limit) const;
  std::shared_ptr<AgentLink> keeper_of(Account& account);
  void add_standing_orders(Account& account, internal::AgentRequest& request);
  void dismiss(Account& account);
  void plan_squeeze(const v1::Footprint& limit);
  [[nodiscard]] bool needs_survey(const Account& account, const v1::Footprint& limit) const;
  [[nodiscard]] bool has_work(const Account& account) const;

  void absorb(uid_t uid, internal::AgentReply& reply);
  void match_directories();

  const Config& config_;
  State& state_;
  Storage& storage_;
  const InventoryMonitor& inventory_;
  CacheCounters& events_;
  mutable std::mutex mutex_;
  std::map<uid_t, Account> accounts_;
  std::vector<Dismissed> dismissed_;
  Deadline next_match_;
  bool sharing_paused_ = false;
};

}  // namespace preheat::daemon
