/// Records when each job first uses a GPU.
#pragma once

#include "daemon/cache/agent/agent_state.h"

namespace preheat::daemon::cache {

/// For the state's thread. A worker reads /proc, where a stuck process can block the reader.
class GpuWatch {
 public:
  GpuWatch(EventLoop& loop, AgentState& state, const EventLoop::ErrorHandler& on_error);

  /// Polls until every job has been seen on a GPU, or is two hours old.
  void start();

 private:
  void poll_processes();
  void record(const std::set<std::string>& active, Clock::time_point began);

  EventLoop& loop_;
  AgentState& state_;
  EventLoop worker_;
  Timer timer_;
};

}  // namespace preheat::daemon::cache
