/// What `-w` needs: MUNGE on both sides, and the daemon's listener.
#pragma once

#include "client/doctor/examination.h"

namespace preheat::client::doctor {

/// Has munged make a credential and take it back.
[[nodiscard]] Findings examine_munge(Known& known);
/// Calls this node's own listener, as another node would.
[[nodiscard]] Findings examine_fleet(Known& known);

/// In both, `failure` is empty when the attempt worked.
[[nodiscard]] Finding judge_munge(const Known& known, std::string_view failure);
[[nodiscard]] Finding judge_listener(std::string_view address, std::string_view failure);

}  // namespace preheat::client::doctor
