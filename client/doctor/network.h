/// What `-w` needs: MUNGE on both sides, and the daemon's listener.
#pragma once

#include "client/doctor/node_facts.h"

namespace preheat::client::doctor {

/// Has munged encode a credential and decode it again.
[[nodiscard]] Findings diagnose_munge(NodeFacts& known);
/// Calls this node's own listener, as another node would.
[[nodiscard]] Findings diagnose_fleet(NodeFacts& known);

/// In both, `failure` is empty when the attempt worked.
[[nodiscard]] Finding judge_munge(const NodeFacts& known, std::string_view failure);
[[nodiscard]] Finding judge_listener(std::string_view address, std::string_view failure);

}  // namespace preheat::client::doctor
