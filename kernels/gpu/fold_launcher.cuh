/// Launches folds, and keeps the result that they accumulate.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/backend/patterns.h"
#include "kernels/gpu/reduce.cuh"
#include "kernels/gpu/results.cuh"
#include "kernels/gpu/shapes.cuh"

namespace preheat::kernels::gpu {

/// How many blocks of this size the GPU can run at once.
inline int resident_blocks(const Properties& properties, int threads) {
  return std::max(1, properties.maxThreadsPerMultiProcessor / threads) *
         properties.multiProcessorCount;
}

template <typename Real>
class FoldLauncher {
  static_assert(FoldChunk<Real>::thread_terms <= backend::exact_run_length);

 public:
  FoldLauncher(const Properties& properties, Stream stream)
      : blocks_(std::min(resident_blocks(properties, FoldChunk<Real>::threads), int{max_blocks})),
        stream_(stream),
        results_(stream) {}

  template <typename Operator, typename Terms>
  void start(Terms terms, std::int64_t count) {
    const ReduceScratch scratch{results_->partials, &results_->finished_blocks, &results_->folded,
                                std::exchange(is_folding_, true)};
    launch_reduce<Operator, FoldChunk<Real>>(terms, count, scratch, blocks_, stream_);
  }

  /// Leaves a NaN behind, so that a kernel that writes nothing cannot pass with an old result.
  [[nodiscard]] double finish() {
    is_folding_ = false;
    return results_.take(&results_->folded, 0xff);
  }

 private:
  static constexpr int max_blocks = 4096;

  struct Fields {
    double partials[max_blocks];
    double folded;
    unsigned finished_blocks;
  };

  int blocks_;
  Stream stream_;
  Results<Fields> results_;
  bool is_folding_ = false;
};

}  // namespace preheat::kernels::gpu
