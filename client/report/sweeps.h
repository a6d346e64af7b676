/// Joins results that differ only in their size, or only in their number of nodes, into curves.
#pragma once

#include "client/report/comparisons.h"
#include "client/report/curves.h"

namespace preheat::client {

/// The comparisons of each sweep of three sizes or more, the smallest size first.
[[nodiscard]] std::vector<std::vector<const Comparison*>> find_sweeps(
    const std::vector<Comparison>& comparisons);

/// The efficiency, from 0 to 1, at each number of nodes, for each problem that ran on two different
/// numbers or more. The longest curve comes first.
[[nodiscard]] std::vector<Curve> scaling_curves(const v1::Report& report);

}  // namespace preheat::client
