/// The daemon's side of Slurm's hooks.
#pragma once

#include <atomic>
#include <map>
#include <set>
#include <string>

#include "common/feature_switches.h"
#include "daemon/health/health.h"
#include "daemon/hooks/job_hooks.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon {

/// Whether a site's rollout covers a job. With no users and no partitions named, it covers all.
[[nodiscard]] bool is_in_rollout(const v1::SlurmJob& job, const RolloutConfig& rollout);

/// The prolog's files in `<run dir>/jobs` say which jobs are here, also to a daemon that was away.
class SlurmJobs {
 public:
  SlurmJobs(const Config& config, Jobs& jobs, Health& health);

  /// The longest that start() takes.
  [[nodiscard]] Seconds start_time_limit() const;
  /// Prepares the caches and checks the GPUs, both at once.
  [[nodiscard]] v1::StartSlurmJobResponse start(const v1::SlurmJob& job);
  /// Does nothing for a job that is not Slurm's.
  void release(const std::string& id);

  /// Ends the jobs that Slurm no longer knows, and checks what is idle.
  [[nodiscard]] v1::CheckSlurmNodeResponse check_node(const v1::CheckSlurmNodeRequest& request,
                                                      Deadline deadline);

  /// Takes up the jobs whose prolog we missed, and ends those whose epilog we missed.
  void reconcile();

 private:
  [[nodiscard]] fs::path file_of(const std::string& id, const char* extension) const;
  [[nodiscard]] v1::DrainPolicy drain_policy() const;
  void adopt(const std::string& id);
  void end(const std::string& id);

  const Config& config_;
  FeatureSwitches switches_;
  Jobs& jobs_;
  Health& health_;
  struct Known {
    Clock::time_point since = Clock::now();
    /// Its prolog is being answered.
    bool starting = false;
  };
  Guarded<std::map<std::string, Known>> known_;
  /// Files that reconcile() has seen once. Their prolog's call may be on its way.
  std::set<std::string> sighted_;
  std::atomic<std::uint32_t> gres_count_ = 0;
};

}  // namespace preheat::daemon
