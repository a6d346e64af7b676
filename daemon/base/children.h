/// How the daemon starts its children.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/process.h"
#include "preheat/internal/probe.pb.h"

namespace preheat::daemon {

/// A subset of the daemon's own environment. Nothing in it comes from a caller.
[[nodiscard]] Environment child_environment();

/// `preheat-helper ROLE`.
[[nodiscard]] Launch helper_launch(const std::string& role);

/// Asks a short-lived helper one question. Throws when it fails or times out.
[[nodiscard]] internal::ProbeResponse probe(const internal::ProbeRequest& request,
                                            Clock::duration time_limit);

/// The ids of the user with this name or uid. A directory server may hang, so this is a probe.
[[nodiscard]] internal::AccountIds probe_account(const std::string& user,
                                                 Clock::duration time_limit);
/// A group's gid, or nothing for an unknown group. This is a probe too.
[[nodiscard]] std::optional<gid_t> probe_group(const std::string& name, Clock::duration time_limit);

}  // namespace preheat::daemon
