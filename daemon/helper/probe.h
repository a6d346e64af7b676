/// Queries devices, disks and the directory service for the daemon, since any of them can hang.
#pragma once

#include "common/channel.h"

namespace preheat::daemon {

/// Responds to one ProbeRequest.
void serve_probe(Channel& parent);

}  // namespace preheat::daemon
