/// The links benchmark: latency and bandwidth between pairs of nodes, from host memory.
#pragma once

#include "kernels/run/benchmark.h"

namespace preheat::kernels {

/// Like run_benchmark. One rank of each node takes part, or every rank when all share one node.
[[nodiscard]] v1::BenchResult survey_links(const v1::BenchRequest& request, Team& team,
                                           const Progress& progress);

}  // namespace preheat::kernels
