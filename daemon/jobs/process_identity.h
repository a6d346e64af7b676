/// Tells a process apart from any later one with the same pid, also across a reboot.
#pragma once

#include <sys/types.h>

#include "preheat/v1/state.pb.h"

namespace preheat::daemon {

/// Empty once the process has ended.
[[nodiscard]] v1::ProcessIdentity identify_process(pid_t pid);
[[nodiscard]] bool is_alive(const v1::ProcessIdentity& process);

}  // namespace preheat::daemon
