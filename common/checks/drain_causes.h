/// The causes of faults, and those among them that drain a node.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "common/messages.h"
#include "preheat/v1/slurm.pb.h"

namespace preheat::checks {

[[nodiscard]] inline std::vector<v1::Fault::Cause> all_causes() {
  std::vector<v1::Fault::Cause> causes;
  for (int cause = v1::Fault::Cause_MIN + 1; cause <= v1::Fault::Cause_MAX; ++cause) {
    if (v1::Fault::Cause_IsValid(cause)) causes.push_back(static_cast<v1::Fault::Cause>(cause));
  }
  return causes;
}

/// The cause that the configuration, a metric's label or a drain reason spells like this.
[[nodiscard]] inline std::optional<v1::Fault::Cause> find_cause(std::string_view name) {
  for (const auto cause : all_causes()) {
    if (name_of(cause) == name) return cause;
  }
  return std::nullopt;
}

/// A switch can take a port down on many nodes at once, and a leftover process is no fault of the
/// hardware.
[[nodiscard]] inline bool drains_by_default(v1::Fault::Cause cause) {
  return cause != v1::Fault::PORT && cause != v1::Fault::LEFTOVER_PROCESS;
}

/// Whether the site has chosen this cause. Draining may still be off.
[[nodiscard]] inline bool is_chosen(v1::Fault::Cause cause, const v1::DrainPolicy& policy) {
  return policy.causes().empty() ? drains_by_default(cause)
                                 : std::ranges::count(policy.causes(), cause) > 0;
}

}  // namespace preheat::checks
