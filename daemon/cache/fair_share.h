/// Decides whose caches shrink when all of them together are over the node's limit.
#pragma once

#include <sys/types.h>

#include <map>

#include "preheat/internal/agent.pb.h"

namespace preheat::daemon {

/// What each user who must shrink may keep. The least recently used entries go, whoever owns them,
/// but nobody is pushed below an equal share of the limit: a user who is never idle always has the
/// newest entries, and would otherwise crowd everybody out.
[[nodiscard]] std::map<uid_t, v1::Footprint> plan_shrinking(
    const std::map<uid_t, const v1::CacheUsage*>& users, const v1::Footprint& limit);

}  // namespace preheat::daemon
