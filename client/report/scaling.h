/// Plans the runs of `preheat scaling`, and works out their efficiency.
#pragma once

#include <set>
#include <string>

#include "preheat/v1/report.pb.h"

namespace preheat::client {

/// `wanted`, or else the powers of two from `fewest` on, and then all the nodes. Throws
/// Fault::bad_input unless there are two counts or more, all from `fewest` to `nodes`.
[[nodiscard]] std::set<unsigned> plan_node_counts(std::set<unsigned> wanted, unsigned fewest,
                                                  unsigned nodes);

/// Fills in each step's rate, speed-up and efficiency, and the unit.
void add_efficiencies(v1::ScalingReport& report);

/// Whether the answer was wrong, or the run named something slow.
[[nodiscard]] bool has_finding(const v1::BenchResult& result);

[[nodiscard]] std::string render_scaling(const v1::ScalingReport& report);

}  // namespace preheat::client
