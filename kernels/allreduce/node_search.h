/// Finds the nodes that make a collective slow or wrong, by splitting the set into pairs.
///
/// Pairs are all of one size, so their rates can be compared, and they run side by side. That takes
/// at most a few rounds for any number of nodes, and finds several bad nodes at once.
#pragma once

#include <functional>
#include <vector>

#include "kernels/links/schedule.h"

namespace preheat::kernels::allreduce {

/// The bus bandwidth of each pair of nodes in the round, or 0 where its answer was wrong.
using MeasurePairs = std::function<std::vector<double>(const links::Round&)>;

struct BadNode {
  int node;
  /// In its best pair. 0 when all were wrong.
  double bytes_per_second;
  double relative_bandwidth;
};

/// Each of three nodes or more is paired with its two neighbours. One that is wrong, or below
/// `slow_fraction` of a good pair, with both is tried with a node that did well. It is bad if that
/// pair fails too.
[[nodiscard]] std::vector<BadNode> find_bad_nodes(int nodes, double slow_fraction,
                                                  const MeasurePairs& measure);

}  // namespace preheat::kernels::allreduce
