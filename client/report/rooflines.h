/// Places benchmarks under the ceilings that were measured on the same kind of device.
#pragma once

#include <optional>

#include "client/report/results.h"

namespace preheat::client {

/// One plot. Its figures are for one rank, and are the medians over all ranks of all nodes.
struct RooflinePlot {
  struct Mark {
    Kind kind;
    double flops_per_byte = 0;
    double flops_per_second = 0;
    bool is_fp64 = false;
    bool only_reads = false;
    /// The slowest rank's rate, and where it ran.
    double min_flops_per_second = 0;
    std::string slowest_device;
  };

  /// The model, with the threads of a rank and how many ranks shared a device.
  std::string hardware;
  std::size_t ranks = 0;
  double memory_bytes_per_second = 0;
  /// Of the fastest sum in `sweep`, or of the copy if that is faster.
  double read_bytes_per_second = 0;
  double fp32_flops_per_second = 0;
  double fp64_flops_per_second = 0;
  /// The roofline benchmark's own sums of rising intensity.
  std::vector<Mark> sweep;
  /// One for each sweep of sizes. Each benchmark has a mark before any has a second.
  std::vector<Mark> marks;

  /// The highest rate that the ceilings allow for it.
  [[nodiscard]] double roof_over(const Mark& mark) const;
};

struct Rooflines {
  /// The commonest hardware first.
  std::vector<RooflinePlot> plots;
  /// Hardware on which benchmarks ran, and the roofline did not.
  std::vector<std::string> without_ceilings;
};

/// The arithmetic that the problem needs, for each byte that it must move. Nothing for a benchmark
/// without arithmetic, or where the result does not tell.
[[nodiscard]] std::optional<double> intensity_of(const v1::BenchResult& result);

[[nodiscard]] Rooflines plan_rooflines(const v1::Report& report);

}  // namespace preheat::client
