/// What decides whether two results of a benchmark say the same thing about a node.
#pragma once

#include "common/benchmarks/definition.h"

namespace preheat {

/// The size of a node's part of the problem, over the benchmark's default size, and at most 1.
[[nodiscard]] double relative_size(const v1::BenchResult& result);

/// Whether `newer` takes the place of `older`, a result of the same benchmark on the same node. A
/// smaller problem does not, since it measures a cache or a latency, until `older` is a week older.
[[nodiscard]] bool supersedes(const v1::BenchResult& newer, const v1::BenchResult& older);

/// The rate of all nodes together, also from one node's result. Its value is 0 when there is none.
[[nodiscard]] RunRate whole_run_rate(const v1::BenchResult& result);

/// The speed-up from `base` to `rate`, over the ideal one for that many nodes.
[[nodiscard]] double scaling_efficiency(const RunRate& base, unsigned base_nodes,
                                        const RunRate& rate, unsigned nodes);

}  // namespace preheat
