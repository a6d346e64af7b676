/// The store worker: the only process that touches the shared store, where any call may hang.
#pragma once

#include "common/channel.h"

namespace preheat::daemon::cache {

/// Serves StoreRequests until the agent hangs up.
void run_store_worker(Channel& agent);

}  // namespace preheat::daemon::cache
