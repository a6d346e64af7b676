/// A keeper's process: becomes the user, then serves the daemon until it hangs up.
#pragma once

#include "common/channel.h"

namespace preheat::daemon {

void run_keeper(Channel& daemon);

}  // namespace preheat::daemon
