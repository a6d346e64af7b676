/// How the daemon starts its children.
#pragma once

#include <string>

#include "common/process.h"
#include "preheat/internal/probe.pb.h"

namespace preheat::daemon {

/// A part of the daemon's own. Nothing in it comes from a caller.
[[nodiscard]] Environment child_environment();

/// `preheat-helper ROLE`.
[[nodiscard]] Launch helper_launch(const std::string& role);

/// Puts a question to a short-lived helper. Throws when it fails or the time is up.
[[nodiscard]] internal::ProbeResponse probe(const internal::ProbeRequest& request,
                                            Clock::duration time_limit);

}  // namespace preheat::daemon
