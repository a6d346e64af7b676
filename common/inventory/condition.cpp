#include "common/inventory/condition.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/inventory/amd.h"
#include "common/inventory/sysfs.h"
#include "common/text.h"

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
    if (fabric.state != complete) return Condition::STARTING;
    if (fabric.status != Nvml::success || fabric.summary == 2) return Condition::UNHEALTHY;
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

/// The number after `key` in a file with a key and a number on each line.
std::optional<std::uint64_t> number_after(std::string_view key, const fs::path& file) {
  const auto text = text_in(file);
  const auto words = split(text, " \n");
  const auto found = std::ranges::find(words, key);
  return words.end() - found < 2 ? std::nullopt : parse_number<std::uint64_t>(found[1]);
}

/// The driver counts each block's errors in a file of its own.
void read_amd_errors(const fs::path& ras, Condition& condition) {
  for (const auto& name : names_in(ras)) {
    if (!name.ends_with("_err_count")) continue;
    const auto uncorrected = number_after("ue:", ras / name);
    if (!uncorrected) continue;
    if (name.starts_with("xgmi")) {
      condition.set_xgmi_errors(*uncorrected);
      continue;
    }
    condition.set_uncorrected_errors(condition.uncorrected_errors() + *uncorrected);
    condition.set_corrected_errors(condition.corrected_errors() +
                                   number_after("ce:", ras / name).value_or(0));
  }
}

/// Every process that opens the driver has a file for each GPU; only one that uses the GPU has
/// memory on it.
void read_amd_users(const fs::path& kfd, const v1::Gpu& gpu, Condition& condition) {
  for (const auto& name : names_in(kfd / "topology/nodes")) {
    const auto node = kfd / "topology/nodes" / name;
    const auto minor = number_after("drm_render_minor", node / "properties").value_or(0);
    if (gpu.device_file() != fmt::format("/dev/dri/renderD{}", minor)) continue;
    for (const auto& process : names_in(kfd / "proc")) {
      const auto bytes = number_in(kfd / "proc" / process / ("vram_" + text_in(node / "gpu_id")));
      if (bytes == 0) continue;
      condition.set_processes(condition.processes() + 1);
      if (const auto pid = parse_number<std::uint32_t>(process)) condition.add_process_ids(*pid);
      condition.set_used_bytes(condition.used_bytes() + bytes);
    }
  }
}

void read_amd_sensors(const fs::path& sensors, Condition& condition) {
  condition.set_reports_throttles(true);
  const auto cap = number_in<double>(sensors / "power1_cap");
  condition.set_power_limit_watts(cap / 1e6);
  condition.set_default_power_limit_watts(number_in<double>(sensors / "power1_cap_default") / 1e6);
  const auto power = std::max(number_in<double>(sensors / "power1_average"),
                              number_in<double>(sensors / "power1_input"));
  if (cap > 0 && power >= 0.98 * cap) condition.add_throttles(Condition::POWER_CAP);
  // The edge, the hot spot and the memory, in thousandths of a degree.
  for (const std::string sensor : {"temp1", "temp2", "temp3"}) {
    const auto critical = number_in(sensors / (sensor + "_crit"));
    if (critical > 0 && number_in(sensors / (sensor + "_input")) + 2000 >= critical) {
      condition.add_throttles(Condition::THERMAL);
    }
  }
}

/// The GPU's own link ends at a bridge on its card, so the narrowest on the way to the host counts.
void read_amd_link(const fs::path& device, Condition& condition) {
  condition.set_max_link_lanes(number_in<std::uint32_t>(device / "max_link_width"));
  std::error_code error;
  for (auto hop = fs::canonical(device, error); hop.has_relative_path(); hop = hop.parent_path()) {
    const auto lanes = number_in<std::uint32_t>(hop / "current_link_width");
    if (lanes == 0) break;
    if (condition.link_lanes() == 0 || lanes < condition.link_lanes())
      condition.set_link_lanes(lanes);
  }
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

Condition read_amd_condition(const fs::path& sysfs, const v1::Gpu& gpu) {
  Condition condition;
  if (std::ranges::count(read_amd_gpus(sysfs).gpus(), gpu.uuid(), &v1::Gpu::uuid) == 0) {
    condition.set_lost(true);
    return condition;
  }
  read_amd_users(sysfs / "class/kfd/kfd", gpu, condition);
  const auto device = sysfs / "bus/pci/devices" / gpu.pci_address();
  for (const auto& name : names_in(device / "hwmon")) {
    read_amd_sensors(device / "hwmon" / name, condition);
  }
  const auto level = text_in(device / "power_dpm_force_performance_level");
  if (!level.empty() && level != "auto" && level != "high" && level != "profile_peak") {
    condition.add_throttles(Condition::FIXED_CLOCKS);
  }
  read_amd_link(device, condition);
  read_amd_errors(device / "ras", condition);
  return condition;
}

}  // namespace preheat
