/// Starts store workers that their user cannot trace.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "common/channel.h"

namespace preheat::daemon::cache {

/// An exec would make a worker traceable, and a debugger would then give the user a process outside
/// their job's limits. So workers are forked, from a copy of the agent as it was at its start.
class WorkerSpawner {
 public:
  /// For the main thread, while it is the only one. That copy cannot be made again, so `on_lost`
  /// is called, on any thread, when somebody has killed or stopped it.
  explicit WorkerSpawner(std::function<void()> on_lost);

  /// From any thread. The worker is the caller's child, and dies with the main thread.
  [[nodiscard]] std::unique_ptr<ChildChannel> spawn();

 private:
  std::function<void()> on_lost_;
  std::mutex mutex_;
  Descriptor socket_;
};

}  // namespace preheat::daemon::cache
