/// Reads the driver's current view of one GPU: its processes, throttling, errors and PCIe link.
/// This creates no context, but may hang on a faulty GPU.
#pragma once

#include <span>
#include <vector>

#include "common/file.h"
#include "common/inventory/nvml.h"
#include "preheat/internal/check.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat {

[[nodiscard]] internal::GpuCondition read_nvidia_condition(const Nvml& nvml, const v1::Gpu& gpu);

[[nodiscard]] internal::GpuCondition read_amd_condition(const fs::path& sysfs, const v1::Gpu& gpu);
/// In order. What partitions share is read once, since each error count is a request to firmware.
[[nodiscard]] std::vector<internal::GpuCondition> read_amd_conditions(
    const fs::path& sysfs, std::span<const v1::Gpu> gpus);

}  // namespace preheat
