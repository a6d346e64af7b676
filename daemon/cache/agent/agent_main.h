/// A cache agent's process: becomes the user, then serves the daemon until that hangs up.
#pragma once

#include "common/channel.h"

namespace preheat::daemon::cache {

void run_agent(Channel& daemon);

}  // namespace preheat::daemon::cache
