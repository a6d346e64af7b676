#include "daemon/health/gpu_list.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "common/inventory/order.h"
#include "common/text.h"

namespace preheat::daemon::health {
namespace {

const std::string& physical_uuid(const v1::Gpu& gpu) {
  return gpu.parent_uuid().empty() ? gpu.uuid() : gpu.parent_uuid();
}

std::set<std::string> physical_uuids(const std::vector<v1::Gpu>& gpus) {
  std::set<std::string> uuids;
  for (const auto& gpu : gpus) uuids.insert(physical_uuid(gpu));
  return uuids;
}

/// Only physical GPUs count, so repartitioning or replacing one is not a loss.
std::vector<v1::Gpu> missing_gpus(const GpuFacts& facts) {
  auto here = physical_uuids(facts.present);
  here.insert(facts.unlisted.undivided().begin(), facts.unlisted.undivided().end());
  if (here.size() + facts.unlisted.hidden() >= physical_uuids(facts.known).size()) return {};
  auto gone = facts.known;
  std::erase_if(gone, [&](const v1::Gpu& gpu) {
    return here.contains(physical_uuid(gpu)) ||
           (!gpu.pci_address().empty() &&
            std::ranges::count(facts.present, gpu.pci_address(), &v1::Gpu::pci_address) > 0);
  });
  return gone;
}

std::vector<Device> in_order(const std::vector<v1::Gpu>& present,
                             const std::vector<v1::Gpu>& gone) {
  std::vector<Device> gpus;
  gpus.reserve(present.size() + gone.size());
  std::map<v1::Vendor, int> counts;
  for (const auto& gpu : present) {
    gpus.push_back({.gpu = gpu, .vendor_index = counts[gpu.vendor()]++});
  }
  for (const auto& gpu : gone) gpus.push_back({.gpu = gpu, .is_present = false});
  std::ranges::stable_sort(gpus, {}, [&](const Device& device) {
    const auto& file = device.gpu.device_file();
    // After a reboot the remaining GPUs are renumbered, so another may have the missing one's file.
    const bool is_displaced =
        !device.is_present && std::ranges::count(present, file, &v1::Gpu::device_file) > 0;
    return std::pair(is_displaced, device_file_order(device.gpu));
  });
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    gpus[index].name = fmt::format("GPU {}", index);
  }
  return gpus;
}

/// For GPUs that the configuration, Slurm or the driver counts, and that were never listed.
std::optional<v1::Finding> shortage(const GpuFacts& facts, std::size_t known,
                                    const CheckConfig& config) {
  const auto responding = facts.present.size() + facts.unlisted.hidden();
  const std::map<std::size_t, std::string_view> counts{
      {config.expected_gpus, "expected_gpus under [check]"},
      {facts.gres_count, "Slurm's GRES"},
      {responding + facts.unlisted.silent(), "the driver"}};
  const auto& [expected, source] = *counts.rbegin();
  if (expected <= known + facts.unlisted.hidden()) return std::nullopt;
  v1::Finding finding;
  finding.set_device("GPUs");
  finding.set_outcome(v1::MISSING);
  finding.set_reason(fmt::format("{} missing: {} counts {}, and the node has {}",
                                 counted(expected - responding, "GPU is", "GPUs are"), source,
                                 expected, responding));
  // If we have never seen a GPU here, Slurm's may be from a vendor that we do not support.
  if (known > 0 || config.expected_gpus > 0 || facts.unlisted.silent() > 0) {
    finding.set_blame(v1::HARDWARE);
  }
  return finding;
}

/// Empty when slurmd has told its order, or there is no slurmd and each of Slurm's ways to sort the
/// GPUs gives ours.
std::string why_order_is_unknown(const GpuFacts& facts, const std::vector<Device>& gpus) {
  if (!facts.slurm) {
    const auto bus_order = [](const Device& device) {
      return std::pair(device.gpu.vendor(), device.gpu.pci_address());
    };
    return std::ranges::is_sorted(gpus, {}, bus_order)
               ? ""
               : "the device files are not in PCI order, and no hook has asked slurmd yet";
  }
  if (!facts.slurm->has_gres_order()) return "no hook has asked slurmd yet";
  const auto& order = facts.slurm->gres_order();
  // slurmd -G does not detect a GPU that has gone since the running slurmd numbered it.
  if (order.problem().empty() && facts.gres_count > 0 &&
      std::cmp_not_equal(order.gpus_size(), facts.gres_count)) {
    return fmt::format("slurmd -G lists {}, and Slurm's GRES has {}",
                       counted(order.gpus().size(), "GPU"), facts.gres_count);
  }
  return order.problem();
}

}  // namespace

GpuList list_gpus(const GpuFacts& facts, const CheckConfig& config) {
  GpuList list{.gpus = in_order(facts.present, missing_gpus(facts))};
  for (const auto& device : list.gpus) {
    if (device.is_present) continue;
    list.missing.push_back(device.finding(
        v1::MISSING, "is missing; if it was taken out, run preheat check --reset-baseline",
        v1::HARDWARE));
  }
  if (auto finding = shortage(facts, list.gpus.size(), config)) {
    list.missing.push_back(std::move(*finding));
    list.index_problem = "a GPU is missing";
  } else if (facts.unlisted.hidden() > 0) {
    list.index_problem = "some GPUs are hidden from preheatd";
  } else if (facts.gres_count > 0 && facts.gres_count < list.gpus.size()) {
    list.index_problem =
        fmt::format("GRES has {} of the {} GPUs; list them in gres_gpus under [check]",
                    facts.gres_count, list.gpus.size());
  }
  list.order_problem = why_order_is_unknown(facts, list.gpus);
  if (facts.slurm && list.order_problem.empty()) {
    list.gres_order = facts.slurm->gres_order();
    list.index_problem.clear();
  }
  return list;
}

}  // namespace preheat::daemon::health
