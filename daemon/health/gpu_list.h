/// The node's GPUs, which of them are missing, and how Slurm numbers them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/config/check_config.h"
#include "daemon/health/device.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat::daemon::health {

/// Everything that says which GPUs the node has, or should have.
struct GpuFacts {
  std::vector<v1::Gpu> present;
  v1::UnlistedGpus unlisted;
  /// From earlier checks.
  std::vector<v1::Gpu> known;
  std::uint32_t gres_count = 0;
  /// Absent when no hook has found a slurmd.
  std::optional<internal::SlurmSetup> slurm;
};

struct GpuList {
  /// In the order of the device files. A missing GPU keeps its index.
  std::vector<Device> gpus;
  /// A MISSING finding for each known GPU that is gone, and one for those that were never seen.
  std::vector<v1::Finding> missing;
  /// What Slurm's indices mean, by slurmd's own word. If it is present, the next two are empty.
  std::optional<internal::GresOrder> gres_order;
  /// Why Slurm may count other GPUs than `gpus`.
  std::string index_problem;
  /// Why it may count them in another order.
  std::string order_problem;
};

[[nodiscard]] GpuList list_gpus(const GpuFacts& facts, const CheckConfig& config);

}  // namespace preheat::daemon::health
