/// A daemon for this user alone, on a node that has none. It reads $PREHEAT_CONFIG, and exits when
/// it has been idle for a while.
#pragma once

#include "client/rpc/connection.h"

namespace preheat::client {

/// Connects to this node's daemon, and starts a private one if there is none. A private one that
/// has another configuration is restarted, unless it has running jobs.
[[nodiscard]] Connection connect_or_start_daemon();

/// The same for a command that only looks at the node or its caches. For root, and where a system
/// daemon is installed, it throws NoDaemon instead: a private daemon would hide that this one is
/// down. Without $PREHEAT_CONFIG it takes a private daemon as it finds it.
[[nodiscard]] Connection connect_or_start_for_lone_user();

}  // namespace preheat::client
