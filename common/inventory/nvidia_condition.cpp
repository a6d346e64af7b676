#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/inventory/condition.h"

namespace preheat {
namespace {

using Condition = internal::GpuCondition;

void read_throttles(const Nvml& nvml, Nvml::Device device, Condition& condition) {
  using Reasons = unsigned long long;
  constexpr std::array<std::pair<Reasons, Condition::Throttle>, 5> meanings{{
      {0x2, Condition::FIXED_CLOCKS},
      {0x4, Condition::POWER_CAP},
      {0x8, Condition::HARDWARE_SLOWDOWN},
      {0x20 | 0x40, Condition::THERMAL},
      {0x80, Condition::POWER_BRAKE},
  }};
  auto reasons = nvml.get<Reasons>("nvmlDeviceGetCurrentClocksEventReasons", device);
  if (!reasons) reasons = nvml.get<Reasons>("nvmlDeviceGetCurrentClocksThrottleReasons", device);
  condition.set_reports_throttles(reasons.has_value());
  for (const auto& [bits, throttle] : meanings) {
    if ((reasons.value_or(0) & bits) != 0) condition.add_throttles(throttle);
  }
}

void read_memory_errors(const Nvml& nvml, Nvml::Device device, Condition& condition) {
  const auto errors = [&](int kind) {
    constexpr int since_driver_load = 0;
    return nvml.get<unsigned long long>("nvmlDeviceGetTotalEccErrors", device, kind,
                                        since_driver_load);
  };
  if (const auto count = errors(0)) condition.set_corrected_errors(*count);
  if (const auto count = errors(1)) condition.set_uncorrected_errors(*count);
  unsigned corrected_rows = 0;
  unsigned uncorrected_rows = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (nvml.call("nvmlDeviceGetRemappedRows", device, &corrected_rows, &uncorrected_rows, &pending,
                &failed) == Nvml::success) {
    condition.set_remap_pending(pending != 0);
    condition.set_remap_failed(failed != 0);
    (*condition.mutable_remapped_rows())["corrected"] = corrected_rows;
    (*condition.mutable_remapped_rows())["uncorrected"] = uncorrected_rows;
  }
  Nvml::SramErrors sram{.version = Nvml::version_of(sizeof(sram), 1)};
  if (nvml.call("nvmlDeviceGetSramEccErrorStatus", device, &sram) == Nvml::success) {
    condition.set_sram_limit_exceeded(sram.threshold_exceeded != 0);
  }
  condition.set_memory_unrepairable(
      nvml.get<unsigned>("nvmlDeviceGetUnrepairableMemoryFlag_v1", device).value_or(0) != 0);
}

void read_field_values(const Nvml& nvml, Nvml::Device device, Condition& condition) {
  std::array<Nvml::FieldValue, 7> values{{{Nvml::recovery_action},
                                          {Nvml::retirement_pending},
                                          {Nvml::pcie_replays},
                                          {Nvml::power_cap_nanoseconds},
                                          {Nvml::software_thermal_nanoseconds},
                                          {Nvml::hardware_thermal_nanoseconds},
                                          {Nvml::power_brake_nanoseconds}}};
  nvml.read_fields(device, values);
  const auto& [recovery, retirement, replays, power_cap, software, hardware, brake] = values;
  if (const auto action = recovery.number()) {
    // An action that a later driver adds is left unknown, so that it drains nothing.
    if (*action < Condition::Recovery_MAX) {
      condition.set_recovery(static_cast<Condition::Recovery>(*action + 1));
    }
  } else if (recovery.status == Nvml::reset_required) {
    condition.set_recovery(Condition::RESET);
  }
  // Before Ampere, pages are retired where later GPUs remap rows.
  if (const auto pending = retirement.number(); pending && !condition.has_remap_pending()) {
    condition.set_remap_pending(*pending != 0);
  }
  if (const auto count = replays.number()) condition.set_pcie_replays(*count);
  const auto add_time = [&](Condition::Throttle throttle, const Nvml::FieldValue& value) {
    if (const auto nanoseconds = value.number()) {
      (*condition.mutable_throttled_seconds())[throttle] += static_cast<double>(*nanoseconds) / 1e9;
    }
  };
  add_time(Condition::POWER_CAP, power_cap);
  add_time(Condition::THERMAL, software);
  add_time(Condition::THERMAL, hardware);
  add_time(Condition::POWER_BRAKE, brake);
}

Condition::Fabric read_fabric(const Nvml& nvml, Nvml::Device device) {
  constexpr unsigned char complete = 3;
  for (const unsigned version : {Nvml::version_of(sizeof(Nvml::FabricInfo), 3),
                                 Nvml::version_of(offsetof(Nvml::FabricInfo, summary), 2)}) {
    Nvml::FabricInfo fabric{.version = version};
    if (nvml.call("nvmlDeviceGetGpuFabricInfoV", device, &fabric) != Nvml::success) continue;
    // A GPU without a switch may complete its probe with "not supported".
    if (fabric.state == 0 || fabric.status == Nvml::not_supported) break;
    if (fabric.state != complete || fabric.status != Nvml::success) return Condition::STARTING;
    if (fabric.summary == 2) return Condition::UNHEALTHY;
    return fabric.summary == 3 ? Condition::LIMITED : Condition::HEALTHY;
  }
  return Condition::FABRIC_UNSPECIFIED;
}

void read_users(const Nvml& nvml, Nvml::Device device, Condition& condition) {
  for (const char* function :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"}) {
    std::array<Nvml::ProcessInfo, 64> processes{};
    unsigned count = processes.size();
    const int status = nvml.call(function, device, &count, processes.data());
    if (status == Nvml::function_not_found) continue;
    if (status == Nvml::insufficient_size) condition.set_processes(std::max(count, 1U));
    if (status != Nvml::success) break;
    condition.set_processes(count);
    for (const auto& process : std::span(processes).first(std::min<std::size_t>(count, 64))) {
      condition.add_process_ids(process.pid);
    }
    break;
  }
}

/// Nothing when the driver no longer has it.
std::optional<Nvml::Device> find_device(const Nvml& nvml, const std::string& uuid) {
  Nvml::Device device = nullptr;
  const int status = nvml.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device);
  if (status == Nvml::not_found || status == Nvml::gpu_is_lost) return std::nullopt;
  if (status != Nvml::success) fail(Fault::unavailable, "{}: {}", uuid, nvml.describe(status));
  return device;
}

}  // namespace

Condition read_nvidia_condition(const Nvml& nvml, const v1::Gpu& gpu) {
  Condition condition;
  const auto own = find_device(nvml, gpu.uuid());
  const auto physical = gpu.parent_uuid().empty() ? own : find_device(nvml, gpu.parent_uuid());
  if (!own || !physical) {
    condition.set_lost(true);
    return condition;
  }
  read_users(nvml, *own, condition);
  // Where the memory is a NUMA node, as on a GH200, the kernel keeps its file cache there.
  const bool is_numa_node = nvml.get<unsigned>("nvmlDeviceGetNumaNodeId", *physical).has_value();
  const auto memory = nvml.get<Nvml::Memory>("nvmlDeviceGetMemoryInfo", *own);
  if (memory && !is_numa_node) condition.set_used_bytes(memory->used);
  const auto number = [&](const char* function) {
    return nvml.get<unsigned>(function, *physical).value_or(0);
  };
  condition.set_power_limit_watts(number("nvmlDeviceGetEnforcedPowerLimit") / 1e3);
  condition.set_default_power_limit_watts(number("nvmlDeviceGetPowerManagementDefaultLimit") / 1e3);
  condition.set_link_lanes(number("nvmlDeviceGetCurrPcieLinkWidth"));
  condition.set_max_link_lanes(number("nvmlDeviceGetMaxPcieLinkWidth"));
  condition.set_link_generation(number("nvmlDeviceGetMaxPcieLinkGeneration"));
  condition.set_memory_bus_bits(number("nvmlDeviceGetMemoryBusWidth"));
  read_throttles(nvml, *physical, condition);
  read_memory_errors(nvml, *physical, condition);
  read_field_values(nvml, *physical, condition);
  condition.set_fabric(read_fabric(nvml, *physical));
  return condition;
}

}  // namespace preheat
