/// Ends a run that hangs. Each rank that still can says where it is, through its standard output:
/// the launcher carries that even when the ranks' own network is what failed.
#pragma once

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "common/condition_variable.h"
#include "kernels/run/context.h"

namespace preheat::kernels::fabric {

class Watchdog {
 public:
  /// Every rank must make one. The deadline is the request's, and restarts with each message.
  explicit Watchdog(const run::Context& context);
  ~Watchdog();

  /// By rank.
  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }

 private:
  void watch();
  [[noreturn]] void report_and_exit() const;

  const run::Context& context_;
  int rank_;
  std::chrono::seconds timeout_;
  std::vector<std::string> hosts_;
  std::mutex mutex_;
  ConditionVariable stopping_;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace preheat::kernels::fabric
