/// Finds the ranks that slowed a run down, from each rank's own compute time.
#pragma once

#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// Whether two ranks or more worked, each on a GPU or on cores of its own.
[[nodiscard]] bool can_find_stragglers(const v1::BenchResult& result);

/// The slowest comes first. A rank is named when, in three of four samples, it took 10% longer
/// for each byte than the typical other rank, and that cost the run 5% of its time.
[[nodiscard]] std::vector<v1::Straggler> find_stragglers(const v1::BenchResult& result);

}  // namespace preheat
