/// Runs the user's command as if it had been started directly.
#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "client/launch/job_watcher.h"

namespace preheat::client {

/// Make it first: it blocks every signal for good, so that none can change the exit status.
class Foreground {
 public:
  Foreground();

  /// The command keeps our terminal, process group, descriptors and signal settings, and gets each
  /// signal once. One that cannot be started ends with 126 or 127, as in a shell.
  [[nodiscard]] Ending run(std::vector<std::string> command, JobWatcher& job);

  /// The command's exit status. If a signal killed it, that signal kills us.
  [[nodiscard]] static int pass_on(Ending ending);

 private:
  [[noreturn]] void become_command(const ExecVectors& vectors) const;

  sigset_t original_mask_{};
  bool ignored_children_ = false;
};

}  // namespace preheat::client
