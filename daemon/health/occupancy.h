/// Who is using which device: Slurm's jobs, our checks, and a benchmark. Jobs come first.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "common/condition_variable.h"
#include "common/deadline.h"
#include "daemon/jobs/job_table.h"

namespace preheat::daemon::health {

class Occupancy {
  struct Use;

 public:
  /// Stands for the CPU among the GPUs' UUIDs. Every job is taken to use it.
  static constexpr const char* cpu = "cpu";

  /// The right to run on a device, until a job is given it. Must not outlive its Occupancy.
  class Lease {
   public:
    Lease(Occupancy& occupancy, std::list<Use>::iterator use) : occupancy_(occupancy), use_(use) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    /// The job for which the holder must now stop at once: "job 7", or "a job".
    [[nodiscard]] std::optional<std::string> yielded_to() const;

   private:
    Occupancy& occupancy_;
    std::list<Use>::iterator use_;
  };

  explicit Occupancy(JobTable& jobs) : jobs_(jobs) {}

  /// Notes the job's GPUs in the job table, and tells whatever is using one of them to stop.
  void allocate(const std::string& job_id, const GpuSet& gpus);

  /// What Slurm's controller says, whether or not a prolog has run.
  struct Allocated {
    std::set<std::string> gpus;
    /// Why any GPU may be allocated. Empty when `gpus` is complete.
    std::string doubt;
  };
  /// From now on only the prologs' checks get these GPUs. `stops_users` also ends other leases.
  void set_allocated(Allocated allocated, bool stops_users);
  /// Whether a benchmark, or a check that is not a prolog's, is using a GPU.
  [[nodiscard]] bool uses_gpus_outside_jobs() const;

  /// Waits for another check of the device, and for whatever is yielding it. Throws Fault::busy,
  /// naming the user, for another job's device, during a benchmark, and at the deadline.
  [[nodiscard]] std::unique_ptr<Lease> lease_for_check(const std::string& device,
                                                       const std::string& job_id,
                                                       Deadline deadline);
  /// A benchmark on GPUs may use any of them. Waits for checks, and throws like the above.
  [[nodiscard]] std::unique_ptr<Lease> lease_for_benchmark(bool uses_gpus, Deadline deadline);

  /// Whether the device has been free of checks, benchmarks and jobs other than `job_id` since
  /// then. A job that has ended meanwhile is not seen, so ask at both ends of the period.
  [[nodiscard]] bool is_unused_since(const std::string& device, const std::string& job_id,
                                     Clock::time_point time) const;
  /// Whether Slurm has given this daemon a job.
  [[nodiscard]] bool has_had_jobs() const;
  /// Slurm's jobs here whose prolog has not called, as on the day of the installation. Any process
  /// may be theirs.
  void set_unknown_jobs(std::set<std::string> ids);
  /// A job has turned out to be running already, so its GPUs may have been taken for unused.
  void note_late_job();
  /// When that, or an unknown job, was last heard of.
  [[nodiscard]] Clock::time_point last_late_job() const;

 private:
  struct Use {
    bool is_benchmark = false;
    /// Empty for all the GPUs.
    std::string device;
    std::string job_id;
    std::optional<std::string> yielded_to;

    [[nodiscard]] bool is_gpu_outside_jobs() const { return job_id.empty() && device != cpu; }
  };

  [[nodiscard]] static bool conflicts(const Use& use, const std::string& job_id,
                                      const GpuSet& gpus);
  [[nodiscard]] bool is_allocated(const Use& use) const;
  /// Throws Fault::busy when another job has the device, or may have it.
  void require_unallocated(const Use& wanted) const;
  [[nodiscard]] std::unique_ptr<Lease> lease(Use wanted, Deadline deadline);

  JobTable& jobs_;
  mutable std::mutex mutex_;
  ConditionVariable changed_;
  std::list<Use> uses_;
  /// When a lease last ended or a job last began, by device. The empty name stands for any GPU.
  std::map<std::string, Clock::time_point> last_used_;
  Allocated allocated_;
  std::set<std::string> unknown_jobs_;
  Clock::time_point last_late_job_;
  bool has_had_jobs_ = false;
};

}  // namespace preheat::daemon::health
