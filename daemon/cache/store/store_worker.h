/// The courier: the only process that touches the shared store, where any call may hang.
#pragma once

#include "common/channel.h"

namespace preheat::daemon {

/// Answers StoreRequests until the keeper hangs up.
void run_courier(Channel& keeper);

}  // namespace preheat::daemon
