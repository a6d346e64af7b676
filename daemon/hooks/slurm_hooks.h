/// The daemon's side of Slurm's prolog, epilog and health check.
#pragma once

#include <atomic>
#include <set>
#include <string>

#include "common/feature_switches.h"
#include "daemon/health/health.h"
#include "daemon/hooks/diagnoses.h"
#include "daemon/hooks/job_hooks.h"
#include "daemon/hooks/load_test.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon {

/// Whether a site's rollout covers a job. With no users and no partitions named, it covers all.
[[nodiscard]] bool is_in_rollout(const v1::SlurmJob& job, const RolloutConfig& rollout);

/// The prolog's files in `<run dir>/jobs` say which jobs are here, also to a daemon that was down.
class SlurmHooks {
 public:
  SlurmHooks(const Config& config, JobTable& jobs, JobHooks& job_hooks,
             const cache::JobCaches& caches, health::Health& health);

  /// The longest that start() takes.
  [[nodiscard]] Seconds start_time_limit() const;
  /// Prepares the caches and checks the GPUs, both at once.
  [[nodiscard]] v1::StartSlurmJobResponse start(const v1::SlurmJob& job);
  /// JobHooks::describe, and for a running job, who is at fault for the errors on its GPUs so far.
  [[nodiscard]] v1::Job describe(const std::string& id);
  /// Throws like JobHooks::finish.
  v1::Job finish(const std::string& id, bool has_failed = false);

  /// Ends the jobs that Slurm no longer knows, and checks what is idle.
  [[nodiscard]] v1::CheckSlurmNodeResponse check_node(const v1::CheckSlurmNodeRequest& request,
                                                      Deadline deadline);

  /// Takes up the jobs whose prolog we missed, and ends those whose epilog we missed. For one
  /// thread.
  void reconcile();

  void collect(Scrape& scrape) const { diagnoses_.collect(scrape); }

 private:
  [[nodiscard]] fs::path file_of(const std::string& id, const char* extension) const;
  [[nodiscard]] v1::DrainPolicy drain_policy() const;
  /// The ids of Slurm's jobs that were running here already at that time.
  [[nodiscard]] std::vector<std::string> running_since(Clock::time_point time) const;
  /// Nothing once its epilog has run.
  [[nodiscard]] std::optional<v1::SlurmJob> read_prolog_file(const std::string& id) const;
  void adopt(const std::string& id);
  /// Counts the job as unmanaged if one of its tasks has said that it cannot reach its caches.
  void note_unreachable_caches(const std::string& id);
  /// Finds the running jobs' GPUs anew once a hook has learned Slurm's order, as after an upgrade.
  void follow_gres_order();
  /// Nothing for a job that has not run on any GPU.
  [[nodiscard]] std::optional<EndedJob> note_end(const std::string& id, bool has_failed);

  const Config& config_;
  FeatureSwitches switches_;
  JobTable& jobs_;
  JobHooks& job_hooks_;
  const cache::JobCaches& caches_;
  health::Health& health_;
  LoadTest load_test_{health_};
  /// Prolog files without a job in the last round. Their prolog's call may have been on its way.
  std::set<std::string> unclaimed_files_;
  /// The reverse, whose epilog's call may have been on its way with the job's exit status.
  std::set<std::string> jobs_without_files_;
  /// Serialized, as follow_gres_order() last saw it.
  std::string gres_order_;
  std::atomic<std::uint32_t> gres_count_ = 0;
  Diagnoses diagnoses_{config_, health_, job_hooks_};
};

}  // namespace preheat::daemon
