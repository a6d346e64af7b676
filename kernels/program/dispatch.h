/// Calls the benchmark that a request names.
#pragma once

#include "kernels/run/context.h"

namespace preheat::kernels::program {

[[nodiscard]] v1::BenchResult run_requested(const run::Context& context);

}  // namespace preheat::kernels::program
