/// Validates a benchmark request, wherever it comes from, and fills in its defaults.
#pragma once

#include <cstdint>
#include <string_view>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// Throws Fault::bad_input unless the request makes sense. Whether it fits a device is decided by
/// preheat-bench.
void validate(const v1::BenchRequest& request);

/// Throws Fault::bad_input, naming the field, when its value is larger.
void require_at_most(std::string_view field, std::uint64_t value, std::uint64_t maximum);

[[nodiscard]] v1::BenchRequest with_defaults(v1::BenchRequest request, v1::Backend backend);

}  // namespace preheat
