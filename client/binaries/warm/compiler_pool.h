/// Hands modules to `preheat-bench compile`, as many at a time as there are slots.
#pragma once

#include <functional>
#include <span>

#include "client/binaries/warm/slots.h"
#include "client/binaries/warm/work.h"
#include "common/process.h"

namespace preheat::client {

/// How one attempt to compile a module ended.
struct Attempt {
  enum class Result {
    loaded,
    /// The module's own fault: it is damaged, the compiler rejects it, or it takes too long.
    refused,
    /// Its process died, perhaps because of another module.
    lost,
    no_context,
  };
  Result result = Result::loaded;
  std::string error;
};

enum class Isolation {
  /// Threads of one process. They share one CUDA context, which saves time and GPU memory.
  none,
  process_each,
  one_at_a_time,
};

struct PoolSettings {
  Environment environment;
  std::chrono::milliseconds module_time_limit{};
  /// Called about twenty times a second. It may throw, which ends every compile.
  std::function<void()> heartbeat;
};

/// Starts the items in their order, and calls `finished` once for each, with its place in `items`.
/// Returns the maximum number that ran at once.
std::size_t compile_items(std::span<const WorkItem> items, Isolation isolation, Slots& slots,
                          const PoolSettings& settings,
                          const std::function<void(std::size_t, const Attempt&)>& finished);

}  // namespace preheat::client
