/// A daemon for this user alone, on a node that has none.
#pragma once

#include "client/rpc/connection.h"

namespace preheat::client {

/// Connects to this node's daemon, and starts a private one if there is none. That one reads
/// $PREHEAT_CONFIG, and exits when it has been idle for a while.
[[nodiscard]] Connection connect_or_start_daemon();

}  // namespace preheat::client
