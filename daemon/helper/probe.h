/// Looks at devices and disks for the daemon, which must never wait for one itself.
#pragma once

#include "common/channel.h"

namespace preheat::daemon {

/// Answers one ProbeRequest.
void answer_probe(Channel& parent);

}  // namespace preheat::daemon
