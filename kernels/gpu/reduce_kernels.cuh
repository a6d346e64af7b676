/// Launches the reductions' kernels, and fetches their results.
#pragma once

#include "kernels/gpu/exact.cuh"
#include "kernels/gpu/fold_launcher.cuh"
#include "kernels/reduce/kernels.h"

namespace preheat::kernels::gpu {

template <typename Real>
class ReduceKernels final : public reduce::Kernels<Real> {
 public:
  ReduceKernels(const Properties& properties, Stream stream)
      : properties_(properties), stream_(stream), results_(stream), folds_(properties, stream) {}

  /// Loads the commonest kernel, by asking the runtime about it. The others load on first use.
  [[nodiscard]] static Status load() {
    GPU(FuncAttributes) attributes{};
    return GPU(FuncGetAttributes)(
        &attributes, reinterpret_cast<const void*>(
                         reduce_kernel<backend::Sum, FoldChunk<Real>, Elements<Real>>));
  }

  void start_fold(backend::Fold fold, backend::Segment<Real> segment) override {
    backend::with_operator(fold, [&](auto which) {
      folds_.template start<decltype(which)>(Elements<Real>{segment.elements}, segment.count);
    });
  }

  void start_dot(backend::Segment<Real> segment, const Real* factors) override {
    folds_.template start<backend::Sum>(Products<Real>{{segment.elements}, {factors}},
                                        segment.count);
  }

  [[nodiscard]] double finish_fold() override { return folds_.finish(); }

  void start_exact_sum(backend::Segment<Real> segment) override {
    launch_exact_sum<ExactChunk<Real>>(
        segment.elements, segment.count, reinterpret_cast<Tally*>(&results_->exact_sum),
        resident_blocks(properties_, ExactChunk<Real>::threads), stream_);
  }

  [[nodiscard]] backend::ExactSum finish_exact_sum() override {
    return results_.take(&results_->exact_sum);
  }

 private:
  struct Fields {
    backend::ExactSum exact_sum;
  };

  const Properties& properties_;
  Stream stream_;
  Results<Fields> results_;
  FoldLauncher<Real> folds_;
};

}  // namespace preheat::kernels::gpu
