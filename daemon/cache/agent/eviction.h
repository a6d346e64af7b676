/// Removes entries from a user's caches, as the eviction plan says.
#pragma once

#include <optional>

#include "daemon/cache/agent/agent_state.h"

namespace preheat::daemon::cache {

/// Evicts until the caches fit the allowance or a job starts, and says how much that freed. While a
/// job is running it evicts only what has long been unused or was deleted elsewhere, and says
/// nothing. `unused_seconds` makes it a prune, which also drops the caches of other drivers and
/// platforms.
std::optional<v1::Footprint> trim_cache(AgentState& state,
                                        std::optional<double> unused_seconds = std::nullopt);

}  // namespace preheat::daemon::cache
