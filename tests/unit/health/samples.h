/// GPUs for the tests of verdicts.
#pragma once

#include <fmt/core.h>

#include "daemon/health/device.h"

namespace preheat::daemon::health {

/// An H100 behind /dev/nvidiaN.
inline v1::Gpu h100(int minor) {
  v1::Gpu gpu;
  gpu.set_uuid(fmt::format("GPU-{0}{0}aa", minor));
  gpu.set_vendor(v1::NVIDIA);
  gpu.set_model("H100");
  gpu.set_arch("sm_90");
  gpu.set_compute_units(132);
  gpu.set_memory_bytes(std::uint64_t{80} << 30);
  gpu.set_device_file(fmt::format("/dev/nvidia{}", minor));
  gpu.set_pci_address(fmt::format("0000:{:02x}:00.0", minor));
  gpu.mutable_peaks()->set_memory_bytes_per_second(3352e9);
  gpu.mutable_peaks()->set_fp32_flops_per_second(66.9e12);
  return gpu;
}

inline v1::Gpu slice_of(v1::Gpu gpu, int number) {
  gpu.set_parent_uuid(gpu.uuid());
  gpu.set_uuid(fmt::format("MIG-{}-{}", gpu.parent_uuid().substr(4), number));
  gpu.set_compute_units(16);
  return gpu;
}

}  // namespace preheat::daemon::health
