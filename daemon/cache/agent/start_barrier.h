/// Keeps the start of a job apart from changes that a running job must not see.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "common/guarded.h"

namespace preheat::daemon::cache {

/// The daemon gives a job its caches only on the agent's reply, and only release() sends that. So
/// a step that runs inside while_idle() is over before any job starts, however slow it is. This is
/// all that the agent's threads share, and it lets a job start while the state's thread is busy.
class StartBarrier {
 public:
  /// `reply` is called once, by whichever thread releases the job.
  void hold(const std::string& id, Deadline release_by, std::function<void()> reply);
  /// For a job that an earlier agent has released.
  void add_running(const std::string& id);
  /// Does nothing unless the job is held.
  void release(const std::string& id, Clock::time_point now);
  /// Releases the jobs whose time has come, and returns when the next one's does.
  Deadline release_overdue(Clock::time_point now);
  void remove(const std::string& id) { jobs_.lock()->erase(id); }

  [[nodiscard]] bool knows(const std::string& id) const { return jobs_.lock()->contains(id); }
  /// Held or running.
  [[nodiscard]] std::vector<std::string> jobs() const;
  /// Nothing while the job is held.
  [[nodiscard]] std::optional<Clock::time_point> released_at(const std::string& id) const;
  /// When a job runs at the latest: in the past if one does, and never if there is none.
  [[nodiscard]] Deadline next_start() const;
  /// This may change at any moment, so it serves only for planning.
  [[nodiscard]] bool jobs_running() const;

  /// Runs `step` unless a job is running, and says whether it did. Jobs wait for it, so it should
  /// be short.
  bool while_idle(const std::function<void()>& step);

 private:
  struct Job {
    /// When it is released at the latest, or when it was.
    Deadline start;
    /// Empty once it is released.
    std::function<void()> reply;
  };
  using Jobs = std::map<std::string, Job>;

  [[nodiscard]] static bool any_running(const Jobs& jobs);

  Guarded<Jobs> jobs_;
  /// Held by a release while it waits for `jobs_`, so that the next step cannot overtake it.
  std::mutex turn_;
};

}  // namespace preheat::daemon::cache
