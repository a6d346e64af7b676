/// What the drivers say about one GPU just now: who uses it, and what holds it back. Reading makes
/// no context, and may hang on a sick GPU.
#pragma once

#include "common/file.h"
#include "common/inventory/nvml.h"
#include "preheat/internal/check.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat {

[[nodiscard]] internal::GpuCondition read_nvidia_condition(const Nvml& nvml, const v1::Gpu& gpu);

[[nodiscard]] internal::GpuCondition read_amd_condition(const fs::path& sysfs, const v1::Gpu& gpu);

}  // namespace preheat
