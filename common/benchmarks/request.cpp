#include "common/benchmarks/request.h"

#include "common/benchmarks/startup.h"
#include "common/error.h"

namespace preheat {
namespace {

void require_at_most(std::string_view name, std::uint64_t value, std::uint64_t largest) {
  if (value > largest) {
    fail(Fault::bad_input, "{}: {} is too large; the most is {}", name, value, largest);
  }
}

void validate_links(v1::BenchRequest request) {
  require_at_most("samples", request.samples(), 100'000);
  require_at_most("message_bytes", request.message_bytes(), 1 << 30);
  if (request.message_bytes() % 8 != 0) {
    fail(Fault::bad_input, "message_bytes: {} is not a multiple of 8", request.message_bytes());
  }
  request.clear_benchmark();
  request.clear_samples();
  request.clear_message_bytes();
  request.clear_rounds();
  if (request.backend() == v1::CPU) request.clear_backend();
  if (request.ByteSizeLong() > 0) {
    fail(Fault::bad_input, "links takes only samples, message_bytes and rounds");
  }
}

void require_known_values(const v1::BenchRequest& request) {
  if (request.benchmark() == v1::BENCHMARK_UNSPECIFIED) {
    fail(Fault::bad_input, "benchmark: choose one, such as REDUCE or STENCIL");
  }
  for (const auto& [name, is_known] :
       {std::pair{"benchmark", v1::Benchmark_IsValid(request.benchmark())},
        {"backend", v1::Backend_IsValid(request.backend())},
        {"precision", v1::Precision_IsValid(request.precision())},
        {"operation", v1::BenchRequest::Operation_IsValid(request.operation())},
        {"scaling", v1::BenchRequest::Scaling_IsValid(request.scaling())},
        {"launch", v1::BenchRequest::Launch_IsValid(request.launch())},
        {"fallback", v1::BenchRequest::Fallback_IsValid(request.fallback())}}) {
    if (!is_known) fail(Fault::bad_input, "{}: unknown value", name);
  }
}

void require_own_fields(const v1::BenchRequest& request) {
  if (request.benchmark() != v1::STENCIL &&
      (request.size_size() > 0 || request.steps() > 0 || request.norm() || is_fused(request) ||
       request.launch() != v1::BenchRequest::LAUNCH_UNSPECIFIED)) {
    fail(Fault::bad_input, "only stencil takes size, steps, norm, fusion and launch");
  }
  if (request.benchmark() != v1::REDUCE &&
      (request.elements() > 0 || request.reproducible() ||
       request.operation() != v1::BenchRequest::OPERATION_UNSPECIFIED)) {
    fail(Fault::bad_input, "only reduce takes elements, operation and reproducible");
  }
}

}  // namespace

bool is_fused(const v1::BenchRequest& request) {
  return request.fused_sweeps() > 1 || request.tune_fusion();
}

void validate(const v1::BenchRequest& request) {
  if (request.benchmark() == v1::LINKS) return validate_links(request);
  if (request.message_bytes() > 0 || request.rounds() > 0) {
    fail(Fault::bad_input, "only links takes message_bytes and rounds");
  }
  require_known_values(request);
  require_own_fields(request);
  validate_startup(request);
  if (request.reproducible() && request.operation() > v1::BenchRequest::SUM) {
    fail(Fault::bad_input, "reproducible: it applies to the sum only");
  }
  if (request.size_size() == 1 || request.size_size() > 3) {
    fail(Fault::bad_input, "size: a grid has 2 or 3 axes, not {}", request.size_size());
  }
  if (request.size_size() == 3 && is_fused(request)) {
    fail(Fault::bad_input, "fuse: only the sweeps of a 2-D grid can be fused");
  }
  for (const auto extent : request.size()) {
    if (extent == 0) fail(Fault::bad_input, "size: a grid has at least one cell along each axis");
  }
  require_at_most("samples", request.samples(), 100'000);
  if (request.benchmark() == v1::ROOFLINE) require_at_most("samples", request.samples(), 1000);
  require_at_most("threads", request.threads(), 4096);
}

}  // namespace preheat
