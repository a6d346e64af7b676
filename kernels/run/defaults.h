/// A run's default sizes.
#pragma once

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::run {

/// Sizes lie well past the device's caches. They do not depend on the rank count, so neither does
/// the checksum.
[[nodiscard]] v1::BenchRequest with_defaults(v1::BenchRequest request, v1::Backend backend);

}  // namespace preheat::kernels::run
