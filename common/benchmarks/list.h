/// The one list of benchmarks.
#pragma once

#include <array>

#include "preheat/v1/bench.pb.h"

/// Calls `ENTRY(VALUE, name)` for each benchmark, in the order of --help. VALUE is its
/// v1::Benchmark, and `name` names its file in common/benchmarks and its folder in kernels.
#define PREHEAT_BENCHMARKS(ENTRY) \
  ENTRY(REDUCE, reduce)           \
  ENTRY(STENCIL, stencil)         \
  ENTRY(ROOFLINE, roofline)       \
  ENTRY(STARTUP, startup)         \
  ENTRY(LINKS, links)             \
  ENTRY(ALLREDUCE, allreduce)

namespace preheat {

#define PREHEAT_VALUE(value, name) v1::value,
inline constexpr std::array all_benchmarks{PREHEAT_BENCHMARKS(PREHEAT_VALUE)};
#undef PREHEAT_VALUE

static_assert(all_benchmarks.size() == v1::Benchmark_MAX,
              "every v1::Benchmark needs an entry in PREHEAT_BENCHMARKS");

}  // namespace preheat
