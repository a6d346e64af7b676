/// `preheat-bench compile`: has the driver compile fat binaries, which fills its cache.
#pragma once

#include "common/channel.h"

namespace preheat::kernels::warm {

/// Serves each CompileRequest from a thread of its own. Ends the process when the parent hangs up.
[[noreturn]] void serve_compiles(Channel& parent);

}  // namespace preheat::kernels::warm
