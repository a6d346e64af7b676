/// The jobs on this node, from their start to their record.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "common/guarded.h"
#include "common/text.h"
#include "daemon/cache/accounts.h"

namespace preheat::daemon {

struct JobStart {
  std::string id;
  uid_t uid = 0;
  gid_t gid = 0;
  /// The job ends with this process at the latest.
  std::optional<pid_t> owner;
  /// When the caller stops waiting.
  Deadline deadline = Deadline::max();
  /// Set for a job that is only to be recorded.
  std::optional<Unmanaged> refusal;
  /// It has its caches from an earlier daemon, whose record of it is lost.
  bool has_caches = false;
};

/// Slurm's ids are numbers, and those of `preheat run` are not.
[[nodiscard]] inline bool is_slurm_job(const std::string& id) {
  return parse_number<std::uint32_t>(id).has_value();
}

class Jobs {
 public:
  /// Takes up the jobs that were running when the daemon last stopped.
  Jobs(const Config& config, State& state, Storage& storage, Accounts& accounts,
       const InventoryMonitor& inventory, CacheCounters& events);

  /// Returns within the restore wait and a moment. Trouble with the caches makes the job unmanaged.
  [[nodiscard]] v1::JobEnvironment start(const JobStart& start);
  [[nodiscard]] Seconds start_time_limit() const;
  /// Notes what else held the job up, once it is let go.
  void release_start(const std::string& id, const v1::Verdict& verdict, double delay_seconds);
  /// Throws Fault::not_found. A job that has ended already keeps its record.
  v1::Job finish(const std::string& id, double callers_delay_seconds = 0);
  /// Throws Fault::not_found.
  [[nodiscard]] v1::Job describe(const std::string& id);
  /// Throws Fault::not_found. Never waits for a keeper.
  [[nodiscard]] uid_t user_of(const std::string& id) { return find(id).job().uid(); }

  /// Ends the jobs whose owners are gone.
  void finish_orphans();
  [[nodiscard]] bool is_running(const std::string& id) const {
    return running_.lock()->contains(id);
  }
  [[nodiscard]] std::vector<std::string> running_ids() const;
  [[nodiscard]] std::size_t running() const { return running_.lock()->size(); }

 private:
  [[nodiscard]] v1::JobEnvironment prepare_caches(const JobStart& start);
  [[nodiscard]] v1::StoredJob find(const std::string& id);
  /// Marked as incomplete when the keeper does not tell.
  [[nodiscard]] v1::JobActivity ask_keeper(uid_t uid, const internal::AgentRequest& request);

  const Config& config_;
  State& state_;
  Storage& storage_;
  Accounts& accounts_;
  const InventoryMonitor& inventory_;
  CacheCounters& events_;
  /// A job stays here, with its end noted, until its record is stored.
  Guarded<std::map<std::string, v1::StoredJob>> running_;
  uid_t last_orphans_user_ = 0;
};

}  // namespace preheat::daemon
