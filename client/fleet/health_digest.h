/// Picks the unhealthy nodes out of many, and formats them.
#pragma once

#include <span>

#include "client/fleet/health_advice.h"
#include "common/error.h"
#include "preheat/v1/fleet_report.pb.h"

namespace preheat::client {

/// Lists the node where it belongs in the report, or counts it as healthy. `history` has the node's
/// verdicts, newest first, and dates the faults of release 0.1.0.
void add_node_health(v1::HealthReport& report, const NodeHealth& node,
                     std::span<const v1::Verdict> history = {});

[[nodiscard]] std::string render_health(const v1::HealthReport& report);

/// An unhealthy node is a finding, even when others did not respond.
[[nodiscard]] ExitStatus exit_status_of(const v1::HealthReport& report);

}  // namespace preheat::client
