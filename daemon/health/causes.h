/// Describes the driver's view of a GPU as possible causes of a fault.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "preheat/internal/check.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::daemon::health {

/// Phrases such as "the power brake is on", grouped by what they can explain.
struct Causes {
  std::vector<std::string> clocks;
  std::vector<std::string> memory;
  std::vector<std::string> link;
};

/// For a GpuCondition::Throttle.
[[nodiscard]] const char* describe_throttle(int throttle);

[[nodiscard]] Causes causes_in(const internal::GpuCondition& condition);

/// The memory has lost data, so there are more than corrected errors.
[[nodiscard]] bool has_damaged_memory(const internal::GpuCondition& condition);

/// Who else is using the GPU, if anybody. None of our own children may be running on it.
[[nodiscard]] std::optional<std::string> use_by_others(const internal::GpuCondition& condition,
                                                       const v1::Gpu& gpu);

}  // namespace preheat::daemon::health
