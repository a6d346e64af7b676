/// Formats the verdicts of many nodes.
#pragma once

#include "client/fleet/fleet.h"
#include "client/fleet/folding.h"
#include "preheat/v1/health.pb.h"

namespace preheat::client {

/// The sort key for NodeText: 2 for a fault, 1 for a check that could not tell, 0 for a pass.
[[nodiscard]] int severity_of(const v1::Verdict& verdict);

/// "pass: 8 GPUs passed". It is the same on all healthy nodes of one kind.
[[nodiscard]] std::string describe_verdict(const v1::Verdict& verdict);

[[nodiscard]] std::string render_fleet_verdicts(const Responses<v1::Verdict>& answers);

/// A fault on one node is a finding, even when others did not respond.
[[nodiscard]] ExitStatus exit_status_of(const Responses<v1::Verdict>& answers);

}  // namespace preheat::client
