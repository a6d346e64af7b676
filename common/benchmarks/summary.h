/// Benchmark requests and results in words, the same in `preheat bench` and preheat-bench.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// A phrase for a table's cell: "16384x16384, 100 steps". What the request leaves out is left out.
[[nodiscard]] std::string describe_problem(const v1::BenchRequest& request);

/// The benchmark's name and what makes its figures incomparable with a plain run's, such as
/// "stencil_fused" or "reduce_dot_spilled". There are few of them, so it can label a metric.
[[nodiscard]] std::string series_of(const v1::BenchResult& result);

/// Several lines for people, each ending in a newline.
[[nodiscard]] std::string summarize(const v1::BenchResult& result);

// Helpers for the benchmarks' definitions.

/// The size of a problem, from its parts: "default size" if there are none, and with "a rank" under
/// weak scaling.
[[nodiscard]] std::string describe_size(const v1::BenchRequest& request,
                                        std::vector<std::string> parts);

/// "2 x NVIDIA H100". Ranks that share a GPU, or a host's CPU, count it once.
[[nodiscard]] std::string describe_devices(const v1::BenchResult& result);

/// The bytes of one value in the request's precision.
[[nodiscard]] inline double value_bytes(const v1::BenchRequest& request) {
  return request.precision() == v1::FP64 ? 8 : 4;
}

/// A benchmark's own words in summarize_device_run(). An empty one is left out.
struct SummaryDetails {
  /// The answer, after "verified".
  std::string value;
  /// The code that ran.
  std::string variant;
  /// Follows the throughput.
  std::string throughput_note;
  /// A row after the throughput, with the rate in the benchmark's own unit: its label and its text.
  std::vector<std::string> rate_row;
};

/// A heading, and a row for each common field that the result has.
[[nodiscard]] std::string summarize_device_run(const v1::BenchResult& result,
                                               const SummaryDetails& details = {});

}  // namespace preheat
