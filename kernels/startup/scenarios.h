/// The start-up benchmark: one workload, started as native code and as PTX with several caches.
#pragma once

#include "kernels/run/benchmark.h"

namespace preheat::kernels {

/// Like run_benchmark, for a team of one. Each start is a child process under a deadline.
[[nodiscard]] v1::BenchResult run_startup(const v1::BenchRequest& request, Team& team,
                                          const Progress& progress);

}  // namespace preheat::kernels
