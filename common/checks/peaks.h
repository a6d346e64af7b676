/// The theoretical peaks that the table of quantities refers to. Each is 0 when it is unknown.
#pragma once

#include <algorithm>
#include <cmath>

#include "preheat/internal/check.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::checks {

struct PeakInputs {
  const v1::Gpu& gpu;
  /// Empty when the driver could not be queried.
  const internal::GpuCondition& condition;
};

/// A reference, so that a row without one does not compile.
using PeakFunction = double (&)(const PeakInputs&);

[[nodiscard]] inline double no_peak(const PeakInputs& /*inputs*/) { return 0; }

[[nodiscard]] inline double memory_peak(const PeakInputs& inputs) {
  return inputs.gpu.peaks().memory_bytes_per_second();
}

[[nodiscard]] inline double fp32_peak(const PeakInputs& inputs) {
  return inputs.gpu.peaks().fp32_flops_per_second();
}

[[nodiscard]] inline double fp64_peak(const PeakInputs& inputs) {
  return inputs.gpu.peaks().fp64_flops_per_second();
}

/// Unknown for a slice or partition, which has only some of the copy engines.
[[nodiscard]] inline double host_link_peak(const PeakInputs& inputs) {
  // A B300 may report PCIe 6 in a host that has only PCIe 5.
  const int generation = std::min(static_cast<int>(inputs.condition.link_generation()), 5);
  if (generation == 0 || !inputs.gpu.parent_uuid().empty()) return 0;
  // PCIe 3 has 8 GT/s a lane with 128b/130b encoding. PCIe 1 and 2 have 2.5 and 5 with 8b/10b.
  const double lane =
      generation < 3 ? 250e6 * generation : std::ldexp(1e9 * 128 / 130, generation - 3);
  return lane * inputs.condition.max_link_lanes();
}

}  // namespace preheat::checks
