/// The child in which `preheat run` talks to the daemon.
#pragma once

#include <csignal>
#include <functional>
#include <optional>

#include "client/launch/managed_job.h"
#include "common/channel.h"

namespace preheat::client {

/// gRPC hangs or aborts when it cannot start a thread, so it stays out of the process that runs the
/// command. Make this while there is one thread, and all signals are blocked. Nothing here throws.
class JobWatcher {
 public:
  struct Plan {
    std::vector<std::string> command;
    Environment environment;
    /// Both are optional, and run in the child. The first has no time limit and stops on a pending
    /// SIGTERM.
    std::function<void()> before_start;
    std::function<void(const v1::Job&)> after_end;
  };

  /// Returns once the job may start, with or without managed caches.
  explicit JobWatcher(const Plan& plan);
  JobWatcher(const JobWatcher&) = delete;
  JobWatcher& operator=(const JobWatcher&) = delete;
  ~JobWatcher() { stop_child(); }

  [[nodiscard]] const Environment& environment() const { return environment_; }

  /// Whether the child got this signal too, which was then sent to the whole process group or job.
  /// Nothing when there is no child to ask.
  [[nodiscard]] std::optional<bool> also_got(int signal);
  /// Makes the child forget the signals so far.
  void forget_signals() { std::ignore = also_got(0); }

  /// Ends the job. A signal to terminate cuts the wait short.
  void finish();

 private:
  void start_child(const Plan& plan);
  void stop_child();

  pid_t child_ = -1;
  std::optional<Channel> channel_;
  bool is_responsive_ = true;
  Environment environment_;
  /// In place of the child, when that has failed.
  std::optional<ManagedJob> unmanaged_;
};

/// Only the command may hold them, or their other ends would not see it close them.
void release_input_and_output();

}  // namespace preheat::client
