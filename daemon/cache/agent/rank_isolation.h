/// Keeps each job's rank-bound graphs from all other jobs, and lets the safe entries pass.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/cache/agent/job_view.h"
#include "daemon/cache/agent/start_barrier.h"

namespace preheat::daemon::cache {

/// The holder (see view_claims.h) works in the lasting directories, and its rank-bound graphs are
/// removed before another job gets those. Every other job works in a view.
class RankIsolation {
 public:
  RankIsolation(LocalCache& cache, const StartBarrier& barrier)
      : cache_(cache), barrier_(barrier) {}

  void start_job(const std::string& id, const std::string& platform);
  /// For a job that started under an earlier agent.
  void resume_job(const std::string& id, const std::string& platform);
  /// Passes on the rest of what an ending job has compiled, before that is counted.
  void flush_job(const std::string& id);
  void end_job(const std::string& id);

  /// Follows what has changed in the cache. True when that may have changed more.
  bool update();

  /// Adds the entries that were withheld, and the misses that the ledger never saw.
  void describe_job(const std::string& id, v1::JobActivity& activity) const;

 private:
  struct Job {
    std::string platform;
    /// Absent for the holder.
    std::optional<JobView> view;
    /// By key, the reason.
    std::map<std::string, std::string> withheld;
  };

  [[nodiscard]] bool has_holder(const std::string& platform, const std::string& other_than) const;
  void add_view(const std::string& id, Job& job);
  /// Gives the reasons for those that were entries, by key.
  std::map<std::string, std::string> remove_bound_graphs(const std::string& platform);
  void follow_entry(const std::string& key, bool has_new_content);

  LocalCache& cache_;
  const StartBarrier& barrier_;
  std::map<std::string, Job> jobs_;
  std::uint64_t directory_changes_seen_ = 0;
};

}  // namespace preheat::daemon::cache
