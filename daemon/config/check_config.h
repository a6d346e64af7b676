/// The settings under [check].
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace preheat::daemon {

struct CheckConfig {
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  /// How long a pass stands in for a measurement.
  std::chrono::milliseconds reuse = std::chrono::minutes(10);
  std::chrono::milliseconds deep_load = std::chrono::seconds(30);
  /// On top of the load.
  std::chrono::milliseconds deep_timeout = std::chrono::minutes(5);
  std::uint32_t expected_gpus = 0;
  /// What Slurm's indices stand for, when its GRES leaves GPUs out.
  std::vector<std::string> gres_gpus;
  /// How far below its siblings or its baseline a GPU's steadiest figures may be.
  double tolerance = 0.1;
  /// For whole GPUs. Each replaces the floor that follows from the clocks.
  std::optional<double> min_memory_bandwidth;
  std::optional<double> min_fp32;
  std::optional<double> min_fp64;
  std::optional<double> min_host_link;
};

}  // namespace preheat::daemon
