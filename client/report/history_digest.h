/// Many nodes' histories, for people.
#pragma once

#include "client/fleet/fleet.h"

namespace preheat::client {

/// Compares each node's latest result of each kind with the fleet's median. Nodes within 10% of
/// it are folded into one row. Users' results are left out, since a user can send any figures.
[[nodiscard]] std::string render_fleet_history(const Responses<v1::ListHistoryResponse>& answers);

}  // namespace preheat::client
