/// Benchmark requests and results in words, the same in `preheat bench` and preheat-bench.
#pragma once

#include <string>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// A phrase for a table's cell: "16384x16384, 100 steps". What the request leaves out is left out.
[[nodiscard]] std::string describe_problem(const v1::BenchRequest& request);

/// The benchmark's name and what makes its figures incomparable with a plain run's, such as
/// "stencil_fused" or "reduce_dot_spilled". There are few of them, so it can label a metric.
[[nodiscard]] std::string series_of(const v1::BenchResult& result);

/// Several lines for people, each ending in a newline.
[[nodiscard]] std::string summarize(const v1::BenchResult& result);

}  // namespace preheat
