/// Launches the probes' kernels, and fetches their results.
#pragma once

#include <optional>

#include "kernels/gpu/chains.cuh"
#include "kernels/gpu/fold_launcher.cuh"
#include "kernels/probes/kernels.h"

namespace preheat::kernels::gpu {

template <typename Real>
class ProbeKernels final : public probes::Kernels<Real> {
 public:
  ProbeKernels(const Properties& properties, Stream stream)
      : properties_(properties), stream_(stream), results_(stream), folds_(properties, stream) {}

  double start_chains(int batches) override {
    if (!chains_) chains_ = probes::make_chains<Real>(/*is_fused=*/true);
    const auto blocks = 8U * batches * properties_.multiProcessorCount;
    chains_kernel<<<blocks, chain_threads, 0, stream_>>>(*chains_, &results_->wrong_chains);
    check_launch();
    return 2.0 * blocks * chain_threads * probes::chain_count * probes::chain_links;
  }

  [[nodiscard]] std::uint64_t take_wrong_chains() override {
    return results_.take(&results_->wrong_chains);
  }

  void start_chained_sum(backend::Segment<Real> segment, int links) override {
    folds_.template start<backend::Sum>(Chained<Real>{{segment.elements}, links}, segment.count);
  }

  [[nodiscard]] double finish_chained_sum() override { return folds_.finish(); }

 private:
  struct Fields {
    Tally wrong_chains;
  };

  const Properties& properties_;
  Stream stream_;
  Results<Fields> results_;
  FoldLauncher<Real> folds_;
  std::optional<probes::Chains<Real>> chains_;
};

}  // namespace preheat::kernels::gpu
