/// Folds a range on OpenMP threads.
#pragma once

#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "kernels/backend/partition.h"

namespace preheat::kernels::cpu {

/// Folds into `total`. `fold_part(first, count)` returns one thread's result.
template <typename Operator, typename FoldPart>
void fold_in_parallel(std::optional<double>& total, int threads, std::int64_t count,
                      const FoldPart& fold_part) {
  std::vector<double> results(threads);
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int thread = 0; thread < threads; ++thread) {
    const auto part = backend::part_of(count, threads, thread);
    results[thread] = fold_part(part.first, static_cast<std::int64_t>(part.count));
  }
  total = std::accumulate(results.begin(), results.end(), total.value_or(Operator::identity),
                          Operator::template combine<double>);
}

}  // namespace preheat::kernels::cpu
