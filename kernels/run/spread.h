/// The median, quartiles and extremes of a set of samples.
#pragma once

#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::run {

/// Quantiles interpolate between neighbours. There must be a sample.
[[nodiscard]] v1::Spread spread_of(std::vector<double> samples);

}  // namespace preheat::kernels::run
