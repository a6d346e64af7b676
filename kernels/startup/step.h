/// `preheat-bench startup-step`: a fresh process that takes one step of the start-up benchmark.
///
/// Only this process touches the directory under test, which may hang and may be a user's.
#pragma once

#include "common/channel.h"

namespace preheat::kernels::startup {

/// Serves one StartupStepRequest. Call it first in main, since the process's age is a phase.
void serve_step(Channel& parent);

}  // namespace preheat::kernels::startup
