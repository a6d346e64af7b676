/// Compares a node's latest rates with its own earlier ones.
#pragma once

#include <string>

#include "client/fleet/fleet.h"

namespace preheat::client {

/// One for each kind of benchmark result and of a check's figure: wrong answers first, then the
/// largest loss. Users' results are left out, since a user can send any figures.
[[nodiscard]] std::vector<v1::Trend> find_trends(const v1::ListHistoryResponse& history);

/// A table of the history's trends. Those with no earlier rate are only counted.
[[nodiscard]] std::string render_trends(const v1::ListHistoryResponse& history);

/// A row for each wrong answer and each loss of over a tenth, and a line for the other nodes.
[[nodiscard]] std::string render_fleet_trends(const Responses<v1::ListHistoryResponse>& answers);

}  // namespace preheat::client
