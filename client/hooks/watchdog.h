/// Ends a hook with the exit status 0 when its time is up, whatever it is waiting for.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "common/deadline.h"

namespace preheat::client {

/// Slurm shows nobody a hook's stderr, so the line goes to syslog too.
void log_from_hook(const std::string& line);

class Watchdog {
 public:
  /// `complaint` is logged when it strikes.
  Watchdog(Deadline deadline, std::string complaint);
  ~Watchdog();

  void reset(Deadline deadline, std::string complaint);

 private:
  void watch();

  std::mutex mutex_;
  std::condition_variable changed_;
  Deadline deadline_;
  std::string complaint_;
  bool dismissed_ = false;
  std::thread thread_;
};

}  // namespace preheat::client
