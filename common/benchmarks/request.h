/// What makes a benchmark request acceptable, wherever it comes from.
#pragma once

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// Whether it asks for fused sweeps, whose figures say little about the memory.
[[nodiscard]] bool is_fused(const v1::BenchRequest& request);

/// Throws Fault::bad_input unless the request makes sense. Whether it fits a device is decided by
/// preheat-bench.
void validate(const v1::BenchRequest& request);

}  // namespace preheat
