#include "kernels/run/defaults.h"

namespace preheat::kernels::run {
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

}  // namespace preheat::kernels::run
