/// The user's running jobs, and what is known of each beside its counts.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/deadline.h"
#include "daemon/cache/model/ledger.h"

namespace preheat::daemon {

struct RunningJob {
  std::string platform;
  Clock::time_point prepared_at = Clock::now();
  /// While this lies ahead, the job is held back, and its caches may still be changed freely.
  /// Zero for a job that started under an earlier keeper.
  Deadline starts_at;
  /// Only the flags, the times and the restore's figures.
  v1::JobActivity activity;
  std::optional<Clock::time_point> first_write;
  std::uint64_t losses_at_start = 0;
  /// The tools whose cache was empty at its start, while another driver's was not.
  std::set<std::string> tools_with_new_driver;
};

/// It has a lock of its own, so that a new job never waits for a scan to make itself known.
class Roster {
 public:
  /// Jobs that overlap are marked as sharing their counts.
  RunningJob& add(const std::string& id, const std::string& platform, Deadline starts_at);
  void remove(const std::string& id) { jobs_.erase(id); }
  [[nodiscard]] std::map<std::string, RunningJob>& jobs() { return jobs_; }

  /// Whether no job uses the caches, nor will within `margin`.
  [[nodiscard]] bool is_undisturbed(Clock::duration margin = std::chrono::milliseconds(50)) const;

  /// Some entry has just got new content.
  void note_write();

 private:
  std::map<std::string, RunningJob> jobs_;
};

/// Puts a job's report together. `notes` is the content of its notes file.
[[nodiscard]] v1::JobActivity report_job(
    const RunningJob& job, const Ledger::Counts& counts, const v1::CacheUsage& usage,
    std::string_view notes, const std::map<std::string, ToolRules, std::less<>>& tools);

}  // namespace preheat::daemon
