#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "common/inventory/amd.h"
#include "common/inventory/condition.h"
#include "common/inventory/sysfs.h"

namespace preheat {
namespace {

using Condition = internal::GpuCondition;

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

Condition read_amd_device(const fs::path& device) {
  Condition condition;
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

}  // namespace

Condition read_amd_condition(const fs::path& sysfs, const v1::Gpu& gpu) {
  return read_amd_conditions(sysfs, {&gpu, 1}).front();
}

std::vector<Condition> read_amd_conditions(const fs::path& sysfs, std::span<const v1::Gpu> gpus) {
  const auto present = read_amd_gpus(sysfs);
  std::map<std::string, Condition> by_address;
  std::vector<Condition> conditions;
  for (const auto& gpu : gpus) {
    auto& condition = conditions.emplace_back();
    if (std::ranges::count(present.gpus(), gpu.uuid(), &v1::Gpu::uuid) == 0) {
      condition.set_lost(true);
      continue;
    }
    const auto [physical, is_new] = by_address.try_emplace(gpu.pci_address());
    if (is_new) physical->second = read_amd_device(sysfs / "bus/pci/devices" / gpu.pci_address());
    condition = physical->second;
    read_amd_users(sysfs / "class/kfd/kfd", gpu, condition);
  }
  return conditions;
}

}  // namespace preheat
