/// The settings and the simulated clock of the GPUs in fake_gpu.cpp.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <thread>

#include "common/text.h"
#include "common/units.h"

namespace preheat::kernels {

inline std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// One GPU's speeds, and the time that its work has taken at them.
class Pace {
 public:
  explicit Pace(int index) {
    const auto slow = setting("FAKE_GPU_SLOW");
    const auto words = split(slow, ":");
    if (words.size() == 2 && words[0] == std::to_string(index)) {
      stretch_ = 100 / (100 - parse_number<double>(words[1]).value());
    }
  }

  [[nodiscard]] bool is_simulated() const { return memory_ > 0; }
  [[nodiscard]] Seconds now() const {
    return is_simulated() ? simulated_ : std::chrono::steady_clock::now().time_since_epoch();
  }

  struct Cost {
    double memory_bytes = 0;
    double fp32_operations = 0;
    double link_bytes = 0;
    double peer_bytes = 0;
  };

  /// `work` gives its cost.
  template <typename Work>
  void run(const Work& work) {
    const auto started = now();
    const Cost cost = work();
    if (is_simulated()) {
      simulated_ +=
          stretch_ *
          Seconds(std::max({cost.memory_bytes / memory_, cost.fp32_operations / arithmetic_,
                            cost.link_bytes / link_, cost.peer_bytes / peer_}));
    } else if (stretch_ > 1) {
      std::this_thread::sleep_for((now() - started) * (stretch_ - 1));
    }
  }

 private:
  double memory_ = parse_number<double>(setting("FAKE_GPU_BYTES_PER_SECOND")).value_or(0);
  double arithmetic_ = parse_number<double>(setting("FAKE_GPU_FLOPS")).value_or(2e13);
  double link_ = parse_number<double>(setting("FAKE_GPU_LINK_BYTES_PER_SECOND")).value_or(2.5e10);
  double peer_ = parse_number<double>(setting("FAKE_GPU_PEER_BYTES_PER_SECOND")).value_or(2.5e10);
  double stretch_ = 1;
  Seconds simulated_{};
};

}  // namespace preheat::kernels
