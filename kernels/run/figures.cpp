#include "kernels/run/figures.h"

#include <algorithm>
#include <cmath>

namespace preheat::kernels {
namespace {

struct Defaults {
  std::uint64_t elements;
  std::uint32_t reduce_samples;
  std::uint64_t grid_side;
  std::uint32_t steps;
  std::uint32_t stencil_samples;
  std::uint32_t roofline_samples;
};

constexpr Defaults gpu_defaults{1 << 28, 100, 16384, 100, 10, 9};
constexpr Defaults cpu_defaults{1 << 27, 20, 8192, 10, 5, 3};

}  // namespace

v1::BenchRequest with_defaults(v1::BenchRequest request, v1::Backend backend) {
  const auto& defaults = backend == v1::CPU ? cpu_defaults : gpu_defaults;
  request.set_backend(backend);
  if (request.precision() == v1::PRECISION_UNSPECIFIED) request.set_precision(v1::FP32);
  if (request.benchmark() == v1::REDUCE) {
    if (request.elements() == 0) request.set_elements(defaults.elements);
    if (request.samples() == 0) request.set_samples(defaults.reduce_samples);
  } else if (request.benchmark() == v1::ROOFLINE) {
    if (request.samples() == 0) request.set_samples(defaults.roofline_samples);
  } else if (request.benchmark() == v1::STENCIL) {
    if (request.size().empty()) request.mutable_size()->Resize(2, defaults.grid_side);
    if (request.steps() == 0) request.set_steps(defaults.steps);
    if (request.samples() == 0) request.set_samples(defaults.stencil_samples);
  }
  return request;
}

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

}  // namespace preheat::kernels
