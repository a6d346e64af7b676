/// Peak rates from a device's own clocks, and a table of architectures.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "preheat/v1/inventory.pb.h"

namespace preheat {

/// Floating-point operations that one compute unit finishes in a cycle.
struct UnitRates {
  unsigned fp32 = 0;
  unsigned fp64 = 0;
};

/// For sm_90, gfx90a and so on. Nothing for an architecture that we do not know.
[[nodiscard]] std::optional<UnitRates> unit_rates(std::string_view arch);

/// Zero stands for a figure that the device did not report.
struct DeviceClocks {
  unsigned compute_units = 0;
  double core_hertz = 0;
  double memory_hertz = 0;
  unsigned bus_bits = 0;
  /// A slice's or partition's fraction of the memory bus.
  double memory_share = 1;
};

/// `model` corrects the few GPUs for which the architecture or the driver misleads.
[[nodiscard]] v1::Peaks gpu_peaks(std::string_view arch, const DeviceClocks& clocks,
                                  std::string_view model = {});

}  // namespace preheat
