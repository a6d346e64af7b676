/// Times the steps from a process's creation to its first finished kernel.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string_view>

#include "common/units.h"

namespace preheat::kernels::run {

enum class Phase { process, mpi, driver, context, module_load, first_kernel };

/// In the order of Phase.
constexpr std::array<std::string_view, 6> phase_names{"process", "mpi",         "driver",
                                                      "context", "module_load", "first_kernel"};

/// Nothing for a phase that did not happen.
class StartupTimes {
 public:
  [[nodiscard]] std::optional<Seconds>& operator[](Phase phase) {
    return times_[static_cast<std::size_t>(phase)];
  }
  [[nodiscard]] const std::optional<Seconds>& operator[](Phase phase) const {
    return times_[static_cast<std::size_t>(phase)];
  }

 private:
  std::array<std::optional<Seconds>, phase_names.size()> times_;
};

template <typename Work>
[[nodiscard]] Seconds time_of(const Work& work) {
  const auto started = std::chrono::steady_clock::now();
  work();
  return std::chrono::steady_clock::now() - started;
}

/// Since the kernel created this process. Call it first in main. It can fall short by one clock
/// tick, 10 ms, when the process spent its start waiting for files.
[[nodiscard]] Seconds process_age();

}  // namespace preheat::kernels::run
