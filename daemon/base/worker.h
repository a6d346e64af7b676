/// A thread that does one task whenever it is due.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>

#include "common/condition_variable.h"
#include "common/deadline.h"

namespace preheat::daemon {

/// Runs never overlap, and requests that arrive during one share the next.
class Worker {
 public:
  /// Returns when it is due again. It must not throw.
  using Task = std::function<Deadline()>;
  using Ticket = std::uint64_t;

  Worker(Task task, Deadline first_run);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  /// Waits for a run that is under way.
  ~Worker();

  /// Asks for a run that starts after this call, and by `due` at the latest.
  Ticket request(Deadline due = Deadline::min());
  /// False when that run has not ended by the deadline.
  bool wait(Ticket ticket, Deadline deadline);

 private:
  void loop();

  Task task_;
  std::mutex mutex_;
  ConditionVariable changed_;
  Deadline due_;
  Ticket started_ = 0;
  Ticket ended_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace preheat::daemon
