/// Decides which devices a check covers, from its order and the inventory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/health/check_order.h"
#include "daemon/health/gpu_list.h"
#include "daemon/inventory/monitor.h"

namespace preheat::daemon::health {

struct CheckScope {
  /// Absent when the GPUs cannot be counted.
  std::optional<GpuList> gpu_list;
  /// The devices to check. The CPU is included only if the node has no GPU and misses none.
  std::vector<Device> devices;
  /// What is known without measuring: missing GPUs, or why none can be checked.
  std::vector<v1::Finding> findings;
  /// Set when an operator named a GPU that the node does not have.
  std::string usage_error;
};

[[nodiscard]] CheckScope scope_of(const CheckOrder& order, const NodeInventory& inventory,
                                  std::vector<v1::Gpu> known_gpus, const Config& config);

}  // namespace preheat::daemon::health
