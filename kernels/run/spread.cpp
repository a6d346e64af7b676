#include "kernels/run/spread.h"

#include <algorithm>
#include <cmath>

namespace preheat::kernels::run {

v1::Spread spread_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  const auto quantile = [&](double fraction) {
    const double position = fraction * static_cast<double>(samples.size() - 1);
    const auto below = static_cast<std::size_t>(position);
    const auto above = std::min(below + 1, samples.size() - 1);
    return std::lerp(samples[below], samples[above], position - std::floor(position));
  };
  v1::Spread spread;
  spread.set_minimum(samples.front());
  spread.set_lower_quartile(quantile(0.25));
  spread.set_median(quantile(0.5));
  spread.set_upper_quartile(quantile(0.75));
  spread.set_maximum(samples.back());
  spread.set_samples(static_cast<std::uint32_t>(samples.size()));
  return spread;
}

}  // namespace preheat::kernels::run
