/// The settings under [check].
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace preheat::daemon {

struct CheckConfig {
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
  /// How long a pass may be reused.
  std::chrono::milliseconds reuse = std::chrono::minutes(10);
  std::chrono::milliseconds deep_load = std::chrono::seconds(30);
  /// In addition to `deep_load`.
  std::chrono::milliseconds deep_timeout = std::chrono::minutes(5);
  std::uint32_t expected_gpus = 0;
  /// The GPUs that Slurm's indices refer to, when its GRES leaves GPUs out.
  std::vector<std::string> gres_gpus;
  /// How far below its siblings or its baseline a GPU's steadiest figures may be.
  double tolerance = 0.1;
  /// For undivided GPUs. Each replaces the floor that follows from the clocks.
  std::optional<double> min_memory_bandwidth;
  std::optional<double> min_fp32;
  std::optional<double> min_fp64;
  std::optional<double> min_host_link;

  /// The site's floor for a `config_key` of the table of quantities.
  [[nodiscard]] std::optional<double> min_rate(std::string_view key) const {
    if (key == "min_memory_bandwidth") return min_memory_bandwidth;
    if (key == "min_fp32") return min_fp32;
    if (key == "min_fp64") return min_fp64;
    if (key == "min_host_link") return min_host_link;
    return std::nullopt;
  }
};

}  // namespace preheat::daemon
