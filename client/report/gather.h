/// Reads what the daemons have stored. It starts no check and no benchmark.
#pragma once

#include "client/fleet/fleet.h"
#include "preheat/v1/report.pb.h"

namespace preheat::client {

/// From the named nodes, or else from this one, which must then respond.
[[nodiscard]] v1::Report gather_report(const Fleet& fleet);

/// Takes from a history what Report.Node keeps.
void keep_results(v1::Report::Node& node, const v1::ListHistoryResponse& history);

void add_cache_totals(v1::Report::Node& node, const v1::ListCachesResponse& caches);

}  // namespace preheat::client
