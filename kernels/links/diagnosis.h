/// Tells a bad node from a bad link, by comparing the links with each other.
#pragma once

#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::links {

/// The medians of the links that are left without as many of the worst as one node has, so that one
/// bad node of three is not the norm. There must be a link.
[[nodiscard]] v1::LinkFigures typical_of(const std::vector<v1::Link>& links);

/// Below 70% of the typical bandwidth, or over three times the typical latency. A link that has
/// lost half its lanes is slow; one with a few more switches on its way is not.
[[nodiscard]] bool is_slow(const v1::LinkFigures& link, const v1::LinkFigures& typical);

/// A node is at fault when at least two of its links, and three in four, are slow. Each slow link
/// that this does not explain is a fault of its own. The least bandwidth comes first.
[[nodiscard]] std::vector<v1::LinkFault> diagnose(const std::vector<v1::Link>& links,
                                                  const v1::LinkFigures& typical);

}  // namespace preheat::kernels::links
