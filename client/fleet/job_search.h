/// Finds a job's record on each of its nodes.
#pragma once

#include "client/fleet/fleet.h"

namespace preheat::client {

/// Slurm says which nodes those are, unless the fleet is named. This node is asked through its
/// socket, so a job that ran here alone needs neither Slurm nor the TCP listener.
[[nodiscard]] v1::JobReport find_job(const std::string& id, Fleet fleet);

/// Each job in turn, with the nodes that have equal records grouped together.
[[nodiscard]] std::string render_job_report(const v1::JobReport& report);

}  // namespace preheat::client
