/// A job's clock that runs only while one of its processes computes or waits for a core.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/deadline.h"

namespace preheat::daemon::cache {

struct JobProcess {
  int pid = 0;
  Clock::time_point started_at;
  /// 0 while it is starting or ending, and has no arguments to show.
  std::uint64_t command = 0;
  double cpu_seconds = 0;
  /// Of the children that it has waited for.
  double children_cpu_seconds = 0;
  /// How long its threads were ready to run, and had no core.
  double queued_seconds = 0;
};

/// A point in a job's life, on both clocks.
struct JobMoment {
  Clock::time_point time;
  double busy_seconds = 0;
};

/// A command that a job runs, and since when.
struct JobCommand {
  std::uint64_t digest = 0;
  JobMoment start;
};

/// It advances from sample to sample, and answers for the interval between the last two and
/// the moments after it.
class BusyClock {
 public:
  explicit BusyClock(Clock::time_point start) : before_{start}, now_{start} {}

  /// `used_caches` says that some job did during the interval, so that a little work is no noise.
  void advance(Clock::time_point time, const std::vector<JobProcess>& processes, bool used_caches);

  [[nodiscard]] bool was_busy() const { return now_.busy_seconds > before_.busy_seconds; }
  [[nodiscard]] JobMoment moment_at(Clock::time_point time) const;
  /// The same, but time that no sample covers counts as busy. For a hit, that errs on the low side.
  [[nodiscard]] JobMoment latest_moment_at(Clock::time_point time) const;
  /// The oldest process that did real work: not the shell above it, nor the compiler below it.
  [[nodiscard]] std::optional<JobCommand> main_command(Clock::time_point time) const;
  [[nodiscard]] std::optional<JobCommand> find_command(std::uint64_t digest) const;

 private:
  struct Tracked {
    JobProcess process;
    JobMoment start;
  };

  JobMoment before_;
  JobMoment now_;
  /// Both oldest first. The second has those that ended during the interval.
  std::vector<Tracked> running_;
  std::vector<Tracked> ended_;
  /// The kernel counts in ticks and with a lag, so a little work may belong to the next interval.
  double carried_seconds_ = 0;
  /// The busy fraction of the last moments.
  double recent_rate_ = 0;
  /// A topmost process has ended during the interval, and taken its figures along.
  bool has_unseen_work_ = false;
};

}  // namespace preheat::daemon::cache
