#include "common/inventory/condition.h"

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/inventory/amd.h"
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
  for (const auto& [bits, throttle] : meanings) {
    if ((reasons.value_or(0) & bits) != 0) condition.add_throttles(throttle);
  }
}

void read_memory_errors(const Nvml& nvml, Nvml::Device device, Condition& condition) {
  const auto errors = [&](int kind) {
    constexpr int since_driver_load = 0;
    return nvml
        .get<unsigned long long>("nvmlDeviceGetTotalEccErrors", device, kind, since_driver_load)
        .value_or(0);
  };
  condition.set_corrected_errors(errors(0));
  condition.set_uncorrected_errors(errors(1));
  unsigned corrected_rows = 0;
  unsigned uncorrected_rows = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (nvml.call("nvmlDeviceGetRemappedRows", device, &corrected_rows, &uncorrected_rows, &pending,
                &failed) == Nvml::success) {
    condition.set_remap_pending(pending != 0);
    condition.set_remap_failed(failed != 0);
  }
}

/// Given no buffer, NVML reports the number of processes.
unsigned count_processes(const Nvml& nvml, Nvml::Device device) {
  for (const char* function :
       {"nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses_v2"}) {
    unsigned count = 0;
    const int status = nvml.call(function, device, &count, static_cast<void*>(nullptr));
    if (status == Nvml::insufficient_size) return std::max(count, 1U);
    if (status != Nvml::function_not_found) break;
  }
  return 0;
}

/// Nothing when the driver no longer has it.
std::optional<Nvml::Device> find_device(const Nvml& nvml, const std::string& uuid) {
  Nvml::Device device = nullptr;
  const int status = nvml.call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &device);
  if (status == Nvml::not_found || status == Nvml::gpu_is_lost) return std::nullopt;
  if (status != Nvml::success) fail(Fault::unavailable, "{}: {}", uuid, nvml.describe(status));
  return device;
}

std::string text_in(const fs::path& file) {
  return std::string(trim(try_read_file(file).value_or("")));
}

/// 0 when there is none.
template <typename Number = std::uint64_t>
Number number_in(const fs::path& file) {
  return parse_number<Number>(text_in(file)).value_or(0);
}

/// The number after `key` in a file with a key and a number on each line.
std::uint64_t number_after(std::string_view key, const fs::path& file) {
  const auto text = text_in(file);
  const auto words = split(text, " \n");
  const auto found = std::ranges::find(words, key);
  return words.end() - found < 2 ? 0 : parse_number<std::uint64_t>(found[1]).value_or(0);
}

/// Every process that opens the driver has a file for each GPU; only one that uses the GPU has
/// memory on it.
void read_amd_users(const fs::path& kfd, const v1::Gpu& gpu, Condition& condition) {
  for (const auto& name : names_in(kfd / "topology/nodes")) {
    const auto node = kfd / "topology/nodes" / name;
    const auto minor = number_after("drm_render_minor", node / "properties");
    if (gpu.device_file() != fmt::format("/dev/dri/renderD{}", minor)) continue;
    for (const auto& process : names_in(kfd / "proc")) {
      const auto bytes = number_in(kfd / "proc" / process / ("vram_" + text_in(node / "gpu_id")));
      if (bytes > 0) condition.set_processes(condition.processes() + 1);
      condition.set_used_bytes(condition.used_bytes() + bytes);
    }
  }
}

void read_amd_sensors(const fs::path& sensors, Condition& condition) {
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
  condition.set_processes(count_processes(nvml, *own));
  if (const auto memory = nvml.get<Nvml::Memory>("nvmlDeviceGetMemoryInfo", *own)) {
    condition.set_used_bytes(memory->used);
  }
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
  condition.set_corrected_errors(number_after("ce:", device / "ras/umc_err_count"));
  condition.set_uncorrected_errors(number_after("ue:", device / "ras/umc_err_count"));
  return condition;
}

}  // namespace preheat
