/// The node's GPUs in Slurm's order, and which of them are missing.
#pragma once

#include <string>
#include <vector>

#include "daemon/config/check_config.h"
#include "daemon/health/device.h"

namespace preheat::daemon::health {

/// Everything that says which GPUs the node has, or should have.
struct GpuFacts {
  std::vector<v1::Gpu> present;
  v1::UnlistedGpus unlisted;
  /// From earlier checks.
  std::vector<v1::Gpu> known;
  std::uint32_t gres_count = 0;
};

struct GpuList {
  /// In the order of the device files, which is Slurm's. A missing GPU keeps its index.
  std::vector<Device> gpus;
  /// A MISSING finding for each known GPU that is gone, and one for those that were never seen.
  std::vector<v1::Finding> missing;
  /// Why Slurm's indices may differ from those of `gpus`. Empty when they are the same.
  std::string index_problem;
};

[[nodiscard]] GpuList list_gpus(const GpuFacts& facts, const CheckConfig& config);

}  // namespace preheat::daemon::health
