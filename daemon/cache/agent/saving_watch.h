/// Follows each job's work and its use of the caches, to tell what entries cost and what hits save.
#pragma once

#include <unordered_set>

#include "common/units.h"
#include "daemon/cache/agent/agent_state.h"
#include "daemon/cache/agent/job_processes.h"
#include "daemon/cache/model/saving_estimate.h"

namespace preheat::daemon::cache {

/// For the state's thread. A worker samples the jobs' processes: soon after each use of a cache,
/// and ever more rarely in between. A use waits for the next sample, which tells whose it was.
class SavingWatch {
 public:
  SavingWatch(EventLoop& loop, AgentState& state, const EventLoop::ErrorHandler& on_error);

  /// A job without a start time is followed only to tell its uses from those of other jobs.
  void start_job(const std::string& id, const RunningJob& job);
  /// Adds the estimates so far.
  void describe(const std::string& id, v1::JobActivity& activity) const;
  /// For a job whose processes have ended: settles the uses that still wait for a sample.
  void settle(const std::string& id);
  void remove_job(const std::string& id) { jobs_.erase(id); }

 private:
  struct Use {
    Clock::time_point time;
    bool is_write = false;
    /// A write that was found long after it happened, so its time is unknown.
    bool is_late = false;
    std::string key;
    std::uint64_t path_digest = 0;
  };
  struct Job {
    BusyClock clock;
    bool is_seen_from_start = false;
    /// The price of its hits.
    Seconds restore_wait{};
    SavingEstimate estimate;
    /// Digests of the paths that it has opened.
    std::unordered_set<std::uint64_t> opened;
  };

  void note_changes(const TreeWatcher::Changes& changes);
  void request_sample(Deadline due);
  void take_sample();
  void record_sample(ProcessesByJob processes, Clock::time_point time, Clock::duration cost);
  void settle_uses();
  void settle_write(const Use& use, const Record& record);
  void settle_read(const Use& use, const Record& record);
  /// The one job that passes the test, or null.
  [[nodiscard]] Job* only_job(const std::function<bool(const Job&)>& test);

  EventLoop& loop_;
  AgentState& state_;
  EventLoop worker_;
  Timer timer_;
  std::map<std::string, Job> jobs_;
  std::vector<Use> uses_;
  bool is_sampling_ = false;
  Clock::time_point last_activity_;
  /// Keeps the samples to a small part of a core.
  Deadline earliest_sample_;
};

}  // namespace preheat::daemon::cache
