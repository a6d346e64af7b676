/// Ends a hook with the exit status 0 when it times out, whatever it is waiting for.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "common/condition_variable.h"
#include "common/deadline.h"

namespace preheat::client {

/// Slurm shows nobody a hook's stderr, so the line goes to syslog too.
void log_from_hook(const std::string& line);

class Watchdog {
 public:
  using Reporter = std::function<void(const std::string&)>;

  /// At the deadline, `report` gets the message, and then the process exits.
  Watchdog(Deadline deadline, std::string message, Reporter report);
  ~Watchdog();

  void reset(Deadline deadline, std::string message);

 private:
  void watch();

  std::mutex mutex_;
  ConditionVariable changed_;
  Deadline deadline_;
  std::string message_;
  Reporter report_;
  bool dismissed_ = false;
  std::thread thread_;
};

}  // namespace preheat::client
