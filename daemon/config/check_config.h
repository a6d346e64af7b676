/// The settings under [check].
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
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
  /// Between two readings of the driver and the ports, also while jobs run.
  std::chrono::milliseconds listen_interval = std::chrono::seconds(30);
  /// For so long after a boot, services and links may still be starting.
  std::chrono::milliseconds boot_grace = std::chrono::minutes(5);
  std::uint32_t expected_gpus = 0;
  /// The GPUs that Slurm's indices refer to, in place of those that slurmd lists.
  std::vector<std::string> gres_gpus;
  /// How far below its siblings or its baseline a GPU's steadiest figures may be.
  double tolerance = 0.1;
  /// The site's floors for undivided GPUs, by the `config_key` of the table of quantities. Each
  /// replaces the floor that follows from the clocks.
  std::map<std::string, double, std::less<>> min_rates;

  [[nodiscard]] std::optional<double> min_rate(std::string_view key) const {
    const auto found = min_rates.find(key);
    return found == min_rates.end() ? std::nullopt : std::optional(found->second);
  }
};

}  // namespace preheat::daemon
