/// Ctrl-C and its like, for commands that must clean up or report before they end.
#pragma once

#include <csignal>

namespace preheat::client {

/// Blocks SIGINT, SIGTERM and, unless under nohup, SIGHUP, in this thread and those that it starts.
/// Returns that set.
sigset_t block_interrupts();

/// Whether one of them is pending.
[[nodiscard]] bool was_told_to_stop();

}  // namespace preheat::client
