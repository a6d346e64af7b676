#include "common/inventory/nvidia.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "common/inventory/peaks.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat {
namespace {

void locate(const Nvml& nvml, Nvml::Device device, const fs::path& sysfs, v1::Gpu& gpu) {
  if (const auto minor = nvml.get<unsigned>("nvmlDeviceGetMinorNumber", device)) {
    gpu.set_device_file(fmt::format("/dev/nvidia{}", *minor));
  }
  const auto pci = nvml.get<Nvml::PciInfo>("nvmlDeviceGetPciInfo_v3", device);
  if (!pci) return;
  gpu.set_pci_address(fmt::format("{:04x}:{:02x}:{:02x}.0", pci->domain, pci->bus, pci->device));
  const auto numa = try_read_file(sysfs / "bus/pci/devices" / gpu.pci_address() / "numa_node");
  if (const auto node = parse_number<std::uint32_t>(trim(numa.value_or("")))) {
    gpu.set_numa_node(*node);
  }
}

DeviceClocks read_clocks(const Nvml& nvml, Nvml::Device device, const std::string& arch) {
  const auto hertz = [&](Nvml::ClockDomain domain) {
    return nvml.get<unsigned>("nvmlDeviceGetMaxClockInfo", device, int{domain}).value_or(0) * 1e6;
  };
  DeviceClocks clocks{
      .core_hertz = hertz(Nvml::core_clock),
      .memory_hertz = hertz(Nvml::memory_clock),
      .bus_bits = nvml.get<unsigned>("nvmlDeviceGetMemoryBusWidth", device).value_or(0)};
  // NVML counts fp32 lanes, each of which does two operations a cycle.
  if (const auto rates = unit_rates(arch)) {
    const auto lanes = nvml.get<unsigned>("nvmlDeviceGetNumGpuCores", device).value_or(0);
    clocks.compute_units = 2 * lanes / rates->fp32;
  }
  return clocks;
}

/// Memory and its bandwidth are divided into eighths, or quarters, less a little for the driver.
double memory_share(std::uint64_t slice_bytes, std::uint64_t whole_bytes) {
  if (whole_bytes == 0) return 0;
  const double fraction = static_cast<double>(slice_bytes) / static_cast<double>(whole_bytes);
  return std::clamp(std::round(8 * fraction), 1.0, 8.0) / 8;
}

void add_slices(const Nvml& nvml, Nvml::Device device, const v1::Gpu& physical, DeviceClocks clocks,
                v1::Inventory& inventory) {
  const int listed = inventory.gpus_size();
  const auto slots = nvml.get<unsigned>("nvmlDeviceGetMaxMigDeviceCount", device).value_or(0);
  for (unsigned slot = 0; slot < slots; ++slot) {
    const auto handle = nvml.get<Nvml::Device>("nvmlDeviceGetMigDeviceHandleByIndex", device, slot);
    if (!handle) continue;  // An empty slot.
    const auto uuid = nvml.text("nvmlDeviceGetUUID", *handle);
    const auto slice = nvml.get<Nvml::SliceAttributes>("nvmlDeviceGetAttributes_v2", *handle);
    if (uuid.empty() || !slice) {
      inventory.add_problems(
          fmt::format("MIG slice {} of {} does not respond", slot, physical.uuid()));
      continue;
    }
    auto& gpu = *inventory.add_gpus() = physical;
    gpu.set_uuid(uuid);
    gpu.set_parent_uuid(physical.uuid());
    gpu.set_compute_units(slice->multiprocessors);
    gpu.set_memory_bytes(slice->memory_mebibytes * mebibyte);
    clocks.compute_units = slice->multiprocessors;
    clocks.memory_share = memory_share(gpu.memory_bytes(), physical.memory_bytes());
    *gpu.mutable_peaks() = gpu_peaks(gpu.arch(), clocks, gpu.model());
  }
  if (inventory.gpus_size() == listed) {
    inventory.mutable_unlisted()->add_undivided(physical.uuid());
    inventory.add_problems(fmt::format("{} is in MIG mode and has no slices", physical.uuid()));
  }
}

void add_gpu(const Nvml& nvml, Nvml::Device device, v1::Gpu gpu, v1::Inventory& inventory) {
  gpu.set_vendor(v1::NVIDIA);
  gpu.set_model(printable(nvml.text("nvmlDeviceGetName", device)));
  gpu.set_serial(printable(nvml.text("nvmlDeviceGetSerial", device)));
  gpu.set_driver(nvml.text("nvmlSystemGetDriverVersion"));
  int major = 0;
  int minor = 0;
  if (nvml.call("nvmlDeviceGetCudaComputeCapability", device, &major, &minor) == Nvml::success) {
    gpu.set_arch(fmt::format("sm_{}{}", major, minor));
  }
  if (const auto memory = nvml.get<Nvml::Memory>("nvmlDeviceGetMemoryInfo", device)) {
    gpu.set_memory_bytes(memory->total);
  }
  const auto clocks = read_clocks(nvml, device, gpu.arch());
  unsigned mig = 0;
  unsigned pending_mig = 0;
  if (nvml.call("nvmlDeviceGetMigMode", device, &mig, &pending_mig) == Nvml::success && mig != 0) {
    add_slices(nvml, device, gpu, clocks, inventory);
    return;
  }
  if (clocks.compute_units > 0) gpu.set_compute_units(clocks.compute_units);
  *gpu.mutable_peaks() = gpu_peaks(gpu.arch(), clocks, gpu.model());
  *inventory.add_gpus() = std::move(gpu);
}

}  // namespace

v1::Inventory read_nvidia_gpus(const Nvml& nvml, const fs::path& sysfs) {
  unsigned count = 0;
  if (const int status = nvml.call("nvmlDeviceGetCount_v2", &count); status != Nvml::success) {
    fail(Fault::unavailable, "cannot count the GPUs: {}", nvml.describe(status));
  }
  v1::Inventory inventory;
  for (unsigned index = 0; index < count; ++index) {
    Nvml::Device device = nullptr;
    const int status = nvml.call("nvmlDeviceGetHandleByIndex_v2", index, &device);
    auto& unlisted = *inventory.mutable_unlisted();
    if (status == Nvml::no_permission) {  // Another job's, behind a device cgroup.
      unlisted.set_hidden(unlisted.hidden() + 1);
      continue;
    }
    v1::Gpu gpu;
    if (status == Nvml::success) gpu.set_uuid(nvml.text("nvmlDeviceGetUUID", device));
    if (gpu.uuid().empty()) {
      unlisted.set_silent(unlisted.silent() + 1);
      inventory.add_problems(
          fmt::format("NVIDIA GPU {} does not respond: {}", index,
                      status == Nvml::success ? "it has no UUID" : nvml.describe(status)));
      continue;
    }
    locate(nvml, device, sysfs, gpu);
    add_gpu(nvml, device, std::move(gpu), inventory);
  }
  return inventory;
}

}  // namespace preheat
