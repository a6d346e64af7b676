#include "common/benchmarks/request.h"

#include "common/benchmarks/definition.h"
#include "common/error.h"

namespace preheat {
namespace {

void require_known_values(const v1::BenchRequest& request) {
  for (const auto& [name, is_known] :
       {std::pair{"backend", v1::Backend_IsValid(request.backend())},
        {"precision", v1::Precision_IsValid(request.precision())},
        {"operation", v1::BenchRequest::Operation_IsValid(request.operation())},
        {"scaling", v1::BenchRequest::Scaling_IsValid(request.scaling())},
        {"launch", v1::BenchRequest::Launch_IsValid(request.launch())},
        {"library", v1::BenchRequest::Library_IsValid(request.library())},
        {"fallback", v1::BenchRequest::Fallback_IsValid(request.fallback())}}) {
    if (!is_known) fail(Fault::bad_input, "{}: unknown value", name);
  }
}

}  // namespace

void validate(const v1::BenchRequest& request) {
  definition_of(request).validate(request);
  for (const auto other : all_benchmarks) {
    if (other != request.benchmark()) definition_of(other).refuse_own_fields(request);
  }
  require_known_values(request);
  require_at_most("samples", request.samples(), 100'000);
  require_at_most("threads", request.threads(), 4096);
}

void require_at_most(std::string_view field, std::uint64_t value, std::uint64_t maximum) {
  if (value > maximum) {
    fail(Fault::bad_input, "{}: {} is too large; the maximum is {}", field, value, maximum);
  }
}

v1::BenchRequest with_defaults(v1::BenchRequest request, v1::Backend backend) {
  const auto& definition = definition_of(request);
  request.set_backend(backend);
  if (definition.uses_device() && request.precision() == v1::PRECISION_UNSPECIFIED) {
    request.set_precision(v1::FP32);
  }
  definition.fill_defaults(request);
  return request;
}

}  // namespace preheat
