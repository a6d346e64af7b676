/// Makes an agent's message safe to store and export. The agent runs as the user.
#pragma once

#include <span>

#include "preheat/internal/agent.pb.h"

namespace preheat::daemon::cache {

/// Afterwards only configured tools and known operations are named, so labels stay bounded, lists
/// are short, text is printable, and sums cannot overflow.
void sanitize(internal::AgentReply& reply, std::span<const internal::Tool> tools);

}  // namespace preheat::daemon::cache
