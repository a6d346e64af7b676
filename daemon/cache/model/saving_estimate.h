/// Estimates the time that a job's hits saved.
///
/// A miss gives no event until its entry is written. So an entry's cost is all the busy time since
/// the job's previous use of that tool's cache. A later job of the same command needs some time to
/// reach the entry too, and the difference is what it saved.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "daemon/cache/model/busy_clock.h"
#include "preheat/v1/pack.pb.h"

namespace preheat::daemon::cache {

/// For one job. Uses must be noted in the order of their times.
class SavingEstimate {
 public:
  /// Returns what the entry has cost so far, unless that is too long to be a compilation.
  [[nodiscard]] std::optional<v1::CompileCost> note_write(const std::string& tool,
                                                          const std::string& key, JobMoment moment,
                                                          const JobCommand& command);
  /// For the first opening of each file of an entry. `command` is the one that `cost` names.
  void note_hit(const std::string& tool, const std::string& key, JobMoment moment,
                const JobCommand& command, const v1::CompileCost& cost);
  /// A use that cannot be compared. The time before it counts for nothing.
  void note_other_use(const std::string& tool, JobMoment moment);
  /// For the first opening of any file, since a hit goes on to load what belongs to it.
  void note_load(JobMoment moment);

  [[nodiscard]] bool has_written(const std::string& key) const;
  /// Nothing when no hit can be compared, or when the difference is lost in the noise.
  [[nodiscard]] std::optional<double> saved_seconds() const;
  /// The sum of the written entries' costs. Nothing when there are none.
  [[nodiscard]] std::optional<double> compile_seconds() const;

 private:
  struct Entry {
    /// This job's own time before the entry.
    v1::CompileCost spent;
    /// That of the job that compiled it. Absent when that is this job.
    std::optional<v1::CompileCost> cost;
    std::size_t order = 0;
  };
  struct Tool {
    std::unordered_map<std::string, Entry> entries;
    std::optional<JobMoment> last_use;
    /// On the busy clock: the last hit, and the end of the loading that followed it.
    double last_hit = 0;
    double loaded = 0;
    /// The job has since done long work of its own, whose variation would hide any saving.
    bool is_past_start_up = false;
  };

  static Entry& spend(Tool& tool, const std::string& key, JobMoment moment,
                      const JobCommand& command);
  [[nodiscard]] static std::optional<double> saved_by(const Tool& tool);

  std::map<std::string, Tool> tools_;
};

}  // namespace preheat::daemon::cache
