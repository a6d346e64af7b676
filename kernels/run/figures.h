/// A run's default sizes, and the figures that its samples become.
#pragma once

#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels {

/// Sizes lie well past the device's caches. They do not depend on the rank count, so neither does
/// the checksum.
[[nodiscard]] v1::BenchRequest with_defaults(v1::BenchRequest request, v1::Backend backend);

/// Quantiles interpolate between neighbours. There must be a sample.
[[nodiscard]] v1::Spread spread_of(std::vector<double> samples);

}  // namespace preheat::kernels
