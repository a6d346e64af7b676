/// Runs the user's command as if it had been started directly.
#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "common/process.h"

namespace preheat::client {

/// Make it before any thread starts: it blocks the signals that the command should get instead.
class Foreground {
 public:
  Foreground();

  /// The command keeps our terminal, process group, descriptors and signal settings. A signal that
  /// is sent to us goes on to it. One that cannot be started ends with 126 or 127, as in a shell.
  [[nodiscard]] Ending run(std::vector<std::string> command, const Environment& environment);

  /// The command's exit status. If a signal killed it, that signal kills us.
  [[nodiscard]] static int pass_on(Ending ending);

 private:
  sigset_t forwarded_{};
  sigset_t original_mask_{};
  bool ignored_children_ = false;
};

}  // namespace preheat::client
