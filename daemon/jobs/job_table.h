/// The one table of the jobs on this node: whose they are, what they hold, and how far they are.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "common/guarded.h"
#include "preheat/v1/state.pb.h"

namespace preheat::daemon {

/// Slurm's ids are numbers, and those of `preheat run` are not.
[[nodiscard]] bool is_slurm_job(const std::string& id);

/// A job's GPUs by UUID. Absent when it has some, and nobody can tell which.
using GpuSet = std::optional<std::set<std::string>>;

struct JobRow {
  enum class State {
    starting,  ///< Its prolog or `preheat run` is waiting for us.
    running,
    finishing,  ///< It has ended, and its record is not stored yet.
  };
  enum class Caches {
    none,
    admitted,  ///< It counts against the user's quota, and no agent knows it yet.
    in_use,
  };

  /// What is stored: its id, user, nodes and times.
  v1::StoredJob record;
  State state = State::starting;
  Caches caches = Caches::none;
  /// Whether Slurm has allocated it a part of this node: the CPU, and `gpus`.
  bool is_allocated = false;
  GpuSet gpus;
  /// When this daemon learned of it.
  Clock::time_point known_since;

  [[nodiscard]] const std::string& id() const { return record.job().id(); }
  [[nodiscard]] uid_t uid() const { return record.job().uid(); }
};

/// Safe from any thread. It does no I/O and reads no clock, so nobody waits long for it.
class JobTable {
 public:
  /// For jobs that any user can start, outside Slurm's limits.
  static constexpr std::size_t max_jobs_per_user = 1024;

  /// Replaces an earlier run of the same id. Throws Fault::busy when that is still starting, or
  /// when the job is not Slurm's and its user has too many.
  void add(JobRow row);
  /// Changes a row that is not finishing, and returns it. Nothing when there is none.
  std::optional<JobRow> update(const std::string& id, const std::function<void(JobRow&)>& change);
  /// Marks a running job as finishing, which frees its GPUs. Only the first caller gets the row.
  [[nodiscard]] std::optional<JobRow> begin_finish(const std::string& id,
                                                   const google::protobuf::Timestamp& now);
  /// Removes a finishing job, but not a later run of the same id.
  void remove_finished(const std::string& id);

  [[nodiscard]] std::optional<JobRow> find(const std::string& id) const;
  [[nodiscard]] std::vector<JobRow> select(const std::function<bool(const JobRow&)>& wanted) const;
  /// Without those that are starting.
  [[nodiscard]] std::size_t running() const;
  /// For each user who has some, the number of jobs that have caches or are about to.
  [[nodiscard]] std::map<uid_t, std::uint32_t> cache_users() const;
  /// By job id.
  [[nodiscard]] std::map<std::string, GpuSet> allocations() const;

 private:
  Guarded<std::map<std::string, JobRow>> rows_;
};

}  // namespace preheat::daemon
