/// Says what keeps a user's jobs cold or unmanaged on this node.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/state.pb.h"

namespace preheat::daemon::cache {

/// Each is one line that names the cause and the way out.
[[nodiscard]] std::vector<std::string> user_problems(const v1::CacheUsage& usage,
                                                     const v1::Footprint& allowance, bool has_jobs);

}  // namespace preheat::daemon::cache
