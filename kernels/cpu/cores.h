/// The cores that this process may run on, and how the ranks of a node divide them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace preheat::kernels::cpu {

/// A core's hardware threads, by the kernel's numbers.
using Core = std::vector<int>;

struct Processor {
  std::string model;
  /// Those within this process's affinity. Neighbours in the list share caches and memory.
  std::vector<Core> cores;
};

[[nodiscard]] Processor find_processor();

struct CoreClaim {
  int position = 0;  ///< Of this rank, among those that may run on the same cores.
  int ranks = 1;
  std::optional<int> requested_threads;
  std::optional<int> quota;  ///< This rank's part of a CPU quota, in threads.
};

struct ThreadPlan {
  int threads = 1;
  /// A core for each thread, or none to leave them to the scheduler.
  std::vector<Core> cores;
  /// Whether the ranks together have more threads than cores or quota, and so take turns.
  bool shares_cores = false;
};

/// Threads are bound only when they fill the rank's cores: with fewer, other programs would be
/// likely to choose the same cores, and with more, the scheduler has to balance them.
[[nodiscard]] ThreadPlan plan_threads(std::span<const Core> cores, const CoreClaim& claim);

void bind_this_thread(const Core& core);

}  // namespace preheat::kernels::cpu
