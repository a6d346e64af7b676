/// Checks the node's devices, and keeps checks and benchmarks off the GPUs of jobs.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "daemon/health/check_order.h"
#include "daemon/health/check_scope.h"
#include "daemon/health/evidence_source.h"
#include "daemon/health/health_metrics.h"
#include "daemon/health/listener.h"
#include "daemon/health/measurement.h"
#include "daemon/health/occupancy.h"
#include "daemon/health/records.h"
#include "daemon/health/slurm_allocations.h"
#include "daemon/inventory/monitor.h"
#include "daemon/state/state.h"

namespace preheat::daemon::health {

/// Thread-safe.
class Health {
 public:
  Health(const Config& config, State& state, InventoryMonitor& inventory, JobTable& jobs);

  /// Returns by the deadline. Throws only if an operator names a GPU that the node never had; any
  /// other failure becomes the outcome COULD_NOT_TELL.
  [[nodiscard]] v1::Verdict check(const CheckOrder& order);

  /// From now on only this job's own check touches these GPUs: a benchmark or another check that
  /// is using one is stopped. Never waits. Call it before the job's check, for jobs without GPUs
  /// too, and again for each running job after a restart.
  void allocate(const std::string& job_id, const v1::GpuAssignment& gpus);

  void set_unknown_jobs(std::set<std::string> ids) { occupancy_.set_unknown_jobs(std::move(ids)); }
  /// Call it after allocate(), for a job that was running before that.
  void note_late_job() { occupancy_.note_late_job(); }

  /// The GPUs with these UUIDs, missing ones included.
  [[nodiscard]] std::vector<Device> find_gpus(const std::set<std::string>& uuids) const;
  /// Catches up with the kernel's log, in milliseconds. After a failed job, the passes of its GPUs
  /// are not reused.
  void note_end_of_job(std::span<const Device> gpus, bool has_failed);
  /// See Listener::read_now().
  void read_now(const std::function<bool()>& cancelled) {
    listener_.read_now(after(config_.check.timeout), cancelled);
  }
  /// See Listener::catch_up().
  void catch_up(Deadline deadline) { listener_.catch_up(deadline); }
  /// From what is known now. It touches no device.
  [[nodiscard]] v1::Diagnosis diagnose(const JobPeriod& job) const;

  /// Throws Fault::busy, naming the job, when one holds a GPU that the benchmark might use.
  [[nodiscard]] std::unique_ptr<Occupancy::Lease> lease_for_benchmark(v1::Backend backend);

  /// Why prologs cannot check the GPUs of a job that has only some. Nothing when they can, or when
  /// slurmd has not been asked.
  [[nodiscard]] std::optional<std::string> gres_problem() const;

  /// How many GPUs the node should have, missing ones included.
  [[nodiscard]] unsigned expected_gpus() const;

  /// Forgets the baselines and findings of the listed GPUs, or of everything if the list is empty.
  /// Returns the devices' names.
  std::vector<std::string> reset_baseline(const std::string& gpus);

  /// The latest finding on each device, link and port. Absent before the first check.
  [[nodiscard]] std::optional<v1::Verdict> latest_verdict() const;
  void collect(Scrape& scrape) const;

 private:
  [[nodiscard]] GpuList gpu_list(const NodeInventory& inventory) const;
  /// With what is needed to resolve Slurm's indices.
  [[nodiscard]] GpuList slurm_gpu_list(std::uint32_t gres_count = 0) const;
  [[nodiscard]] std::vector<v1::Finding> gather_findings(CheckOrder order, Deadline deadline);
  /// What was measured, and what the sources found.
  [[nodiscard]] std::pair<MeasuredDevices, std::vector<v1::Finding>> examine(
      const CheckOrder& order, const CheckScope& scope, Deadline deadline);
  bool update_faults(bool has_passed);
  /// Stores what the listener has found.
  void save_news();
  void save();

  const Config& config_;
  State& state_;
  InventoryMonitor& inventory_;
  Occupancy occupancy_;
  Guarded<Records> records_;
  EvidenceSources sources_;
  HealthMetrics metrics_;
  /// Keeps an older copy of the records from being stored over a newer one.
  std::mutex saving_;
  /// Last, since their threads use the rest.
  SlurmAllocations slurm_allocations_{config_, occupancy_, [this] { return slurm_gpu_list(); }};
  Listener listener_;
};

}  // namespace preheat::daemon::health
