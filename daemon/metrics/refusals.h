/// Counts what the limits on users turn away. A log line for each would be a flood of its own.
#pragma once

#include <atomic>
#include <cstdint>

namespace preheat::daemon {

struct Refusals {
  std::atomic<std::uint64_t> connections = 0;
  std::atomic<std::uint64_t> calls = 0;
  std::atomic<std::uint64_t> rate = 0;
};

/// The process's, so that they outlast a reload.
inline Refusals refusals;

}  // namespace preheat::daemon
