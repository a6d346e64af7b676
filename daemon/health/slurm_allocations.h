/// Asks Slurm's controller which GPUs it has allocated. No prolog tells of an allocation that has
/// not started a step here, and a prolog names only one type of a job's GPUs.
#pragma once

#include <atomic>
#include <functional>

#include "daemon/base/worker.h"
#include "daemon/config/config.h"
#include "daemon/health/gpu_list.h"
#include "daemon/health/occupancy.h"

namespace preheat::daemon::health {

/// From sinfo's GresUsed.
[[nodiscard]] Occupancy::Allocated resolve_gres_used(std::string_view gres_used,
                                                     const GpuList& list,
                                                     const CheckConfig& config);

/// Thread-safe.
class SlurmAllocations {
 public:
  SlurmAllocations(const Config& config, Occupancy& occupancy, std::function<GpuList()> list_gpus);

  /// Call it before taking a lease on GPUs for anything but a job's prolog. Until no such lease is
  /// left, Slurm is then asked again now and then. Without an answer, all GPUs count as allocated.
  void refresh(Deadline deadline);

 private:
  Deadline ask();

  const Config& config_;
  Occupancy& occupancy_;
  std::function<GpuList()> list_gpus_;
  std::atomic<bool> is_awaited_ = false;
  Worker worker_{[this] { return ask(); }, Deadline::max()};
};

}  // namespace preheat::daemon::health
