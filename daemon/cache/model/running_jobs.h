/// The user's running jobs, and what is known of each beside its counts.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/deadline.h"
#include "daemon/cache/model/ledger.h"

namespace preheat::daemon::cache {

struct RunningJob {
  std::string platform;
  /// Absent while the job is held back, and for one that started under an earlier agent.
  std::optional<Clock::time_point> started_at;
  Clock::time_point restore_began_at;
  /// Only the flags, the times and the restore's figures.
  v1::JobActivity activity;
  std::optional<Clock::time_point> first_write;
  std::uint64_t losses_at_start = 0;
  /// The tools whose cache was empty at its start, while another driver's was not.
  std::set<std::string> tools_with_new_driver;
};

class RunningJobs {
 public:
  /// Jobs that overlap are marked as sharing their counts.
  RunningJob& add(const std::string& id, const std::string& platform);
  void remove(const std::string& id) { jobs_.erase(id); }
  /// Null for an unknown job.
  [[nodiscard]] RunningJob* find(const std::string& id);
  [[nodiscard]] std::map<std::string, RunningJob>& all() { return jobs_; }

  /// Some entry has just got new content.
  void note_write(Clock::time_point now);
  void note_restored(std::uint64_t entries);

 private:
  std::map<std::string, RunningJob> jobs_;
};

/// From the first "KEY VALUE" line of a job's notes file. Empty when there is none.
[[nodiscard]] std::string noted_value(std::string_view notes, std::string_view key);

/// Puts a job's report together. `notes` is the content of its notes file.
[[nodiscard]] v1::JobActivity report_job(
    const RunningJob& job, const Ledger::Counts& counts, const v1::CacheUsage& usage,
    std::string_view notes, const std::map<std::string, ToolRules, std::less<>>& tools);

}  // namespace preheat::daemon::cache
