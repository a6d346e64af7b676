/// The links benchmark's statistics and names, which preheat-bench uses too.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// A link is slow below this fraction of the typical bandwidth, or above this multiple of the
/// typical latency.
constexpr double slow_link_bandwidth = 0.7;
constexpr double slow_link_latency = 3;

/// The bandwidth and the latency at `place` when each is sorted best first.
[[nodiscard]] v1::LinkFigures ranked(std::vector<v1::LinkFigures> links, std::size_t place);

/// "node gpu07", "rail gpu07/gpu3" or "link gpu02 - gpu05".
[[nodiscard]] std::string name_of_fault(const v1::LinkFault& fault);

}  // namespace preheat
