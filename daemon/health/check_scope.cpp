#include "daemon/health/check_scope.h"

#include <algorithm>

#include "common/error.h"
#include "common/messages.h"
#include "common/slurm/run_files.h"
#include "common/text.h"
#include "daemon/base/children.h"
#include "daemon/health/gpu_selection.h"

namespace preheat::daemon::health {
namespace {

/// Why the inventory cannot show that a GPU is missing. Empty when it can.
std::string inventory_failure(const NodeInventory& inventory, const Config& config) {
  const bool all_succeeded = inventory.readings.size() >= 2 &&
                             std::ranges::all_of(inventory.readings, &SourceReading::succeeded);
  if (!all_succeeded) return join(inventory.problems, "; ");
  const auto& unlisted = inventory.unlisted;
  const bool nvml_saw_some =
      unlisted.silent() + unlisted.hidden() + unlisted.undivided_size() > 0 ||
      std::ranges::count(inventory.gpus, v1::NVIDIA, &v1::Gpu::vendor) > 0;
  std::error_code ignored;
  if (nvml_saw_some || !fs::exists(config.sysfs / "module/nvidia", ignored)) return "";
  return fmt::format("the NVIDIA driver is loaded, but {} is not found or shows no GPU",
                     config.inventory.nvml_library);
}

/// A daemon that was started inside a job has only that job's GPUs.
std::vector<std::string> own_gpu_names(std::vector<v1::Gpu> gpus) {
  v1::GpuAssignment own;
  for (const auto& [name, value] : child_environment()) {
    if (name.ends_with("_VISIBLE_DEVICES") && !value.empty()) own.set_visible_devices(value);
  }
  // CUDA's indices follow the bus, and not the device files.
  std::ranges::stable_sort(gpus, {}, &v1::Gpu::pci_address);
  std::erase_if(gpus, [](const v1::Gpu& gpu) { return gpu.vendor() != v1::NVIDIA; });
  auto names = gpu_names(own);
  for (auto& name : names) {
    const auto index = parse_number<std::size_t>(name);
    if (index && *index < gpus.size()) name = gpus[*index].uuid();
  }
  return names;
}

}  // namespace

CheckScope scope_of(const CheckOrder& order, const NodeInventory& inventory,
                    std::vector<v1::Gpu> known_gpus, const Config& config) {
  if (const auto failure = inventory_failure(inventory, config); !failure.empty()) {
    return {.findings = {could_not_check("GPUs", failure)}};
  }
  CheckScope scope{.gpu_list =
                       list_gpus({inventory.gpus, inventory.unlisted, std::move(known_gpus),
                                  order.gpus.gres_count(), read_slurm_setup(config.run_dir)},
                                 config.check)};
  auto& list = *scope.gpu_list;
  for (auto& finding : list.missing) *finding.mutable_found_at() = timestamp_now();
  scope.findings = list.missing;

  auto names = gpu_names(order.gpus);
  const bool is_named_by_operator = order.job_id.empty() && !names.empty();
  if (names.empty()) names = own_gpu_names(inventory.gpus);
  try {
    const auto naming = order.job_id.empty() ? Naming::operator_given : Naming::slurm;
    scope.devices = names.empty() ? list.gpus : select_gpus(names, naming, list, config.check);
  } catch (const Error& error) {
    if (is_named_by_operator) scope.usage_error = error.what();
    scope.findings.push_back(could_not_check("GPUs", error.what()));
  }
  std::erase_if(scope.devices, [](const Device& device) { return !device.is_present; });
  if (!scope.devices.empty() || !scope.findings.empty()) return scope;
  if (inventory.unlisted.hidden() + inventory.unlisted.undivided_size() > 0) {
    scope.findings.push_back(
        could_not_check("GPUs", "each is hidden, or in MIG mode without slices"));
  } else {
    scope.devices.push_back(cpu_device(inventory.cpu));
  }
  return scope;
}

}  // namespace preheat::daemon::health
