#include "daemon/health/causes.h"

#include <set>

#include <fmt/core.h>

#include "common/text.h"
#include "common/units.h"

namespace preheat::daemon::health {
namespace {

using Condition = internal::GpuCondition;

/// A few are normal after a long uptime.
constexpr std::uint64_t many_corrected_errors = 1000;

}  // namespace

const char* describe_throttle(int throttle) {
  switch (throttle) {
    case Condition::POWER_CAP: return "it is at its power cap";
    case Condition::THERMAL: return "it is throttled for heat";
    case Condition::POWER_BRAKE: return "the power brake is on";
    case Condition::FIXED_CLOCKS: return "its clocks are locked";
    default: return "hardware slowdown is on";
  }
}

Causes causes_in(const Condition& condition) {
  Causes causes;
  const double limit = condition.power_limit_watts();
  const bool is_limit_lowered = limit > 0 && limit < condition.default_power_limit_watts();
  for (const int throttle : std::set(condition.throttles().begin(), condition.throttles().end())) {
    // The tensor cores take any healthy GPU to its default limit.
    if (throttle == Condition::POWER_CAP && !is_limit_lowered) continue;
    causes.clocks.emplace_back(describe_throttle(throttle));
  }
  if (is_limit_lowered) {
    causes.clocks.push_back(fmt::format("its power limit is {:.0f} W of {:.0f}", limit,
                                        condition.default_power_limit_watts()));
  }
  if (condition.uncorrected_errors() > 0) {
    causes.memory.push_back(counted(condition.uncorrected_errors(), "uncorrected ECC error"));
  }
  if (condition.corrected_errors() >= many_corrected_errors) {
    causes.memory.push_back(counted(condition.corrected_errors(), "corrected ECC error"));
  }
  if (condition.remap_failed()) causes.memory.emplace_back("a memory row could not be remapped");
  if (condition.remap_pending())
    causes.memory.emplace_back("a row remapping is pending until a reset");
  if (condition.link_lanes() > 0 && condition.link_lanes() < condition.max_link_lanes()) {
    causes.link.push_back(fmt::format("its PCIe link has {} of {} lanes", condition.link_lanes(),
                                      condition.max_link_lanes()));
  }
  return causes;
}

bool has_damaged_memory(const Condition& condition) {
  return condition.uncorrected_errors() > 0 || condition.remap_failed();
}

std::optional<std::string> use_by_others(const Condition& condition, const v1::Gpu& gpu) {
  if (condition.processes() > 0) {
    return counted(condition.processes(), "process is", "processes are") + " using it";
  }
  // A driver may hide the processes of other containers, but not their memory.
  if (gpu.memory_bytes() > 0 && condition.used_bytes() > gpu.memory_bytes() / 4) {
    return format_bytes(condition.used_bytes()) + " of its memory is in use";
  }
  return std::nullopt;
}

}  // namespace preheat::daemon::health
