/// The daemon from its start to its stop: signals, reloads, and what systemd is told of them.
#pragma once

#include "daemon/config/config.h"

namespace preheat::daemon {

/// Returns once it is told to stop. Must be called before any thread starts.
void serve(const ConfigSources& sources);

}  // namespace preheat::daemon
