/// The CPU's kernels, spread over OpenMP threads.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "kernels/backend/chains.h"
#include "kernels/backend/device.h"

namespace preheat::kernels {

/// A thread gets the same part of the data in every kernel, so `fill` leaves the pages in the NUMA
/// node that will use them.
template <typename Real>
class CpuKernels : public Kernels<Real> {
 public:
  explicit CpuKernels(int threads) : threads_(threads) {}

  void start_fold(Fold fold, Segment<Real> segment) override;
  void start_dot(Segment<Real> segment, const Real* factors) override;
  void start_chained_sum(Segment<Real> segment, int links) override;
  [[nodiscard]] double finish_fold() override { return std::exchange(folded_, {}).value_or(NAN); }
  void start_exact_sum(Segment<Real> segment) override;
  [[nodiscard]] ExactSum finish_exact_sum() override { return std::exchange(exact_sum_, {}); }

  void run_pass(Tile<Real> from, Real* to, const Pass& pass) override;
  [[nodiscard]] std::vector<std::string> shapes(int /*sweeps*/, bool /*is_3d*/) const override {
    return {"a band a thread"};
  }
  void clear_norm() override { squared_norm_ = 0; }
  [[nodiscard]] double squared_norm() override { return squared_norm_; }
  void copy(Tile<Real> from, Tile<Real> to) override;

  double start_chains(int batches) override;
  [[nodiscard]] std::uint64_t take_wrong_chains() override {
    return std::exchange(wrong_chains_, 0);
  }

  void fill(Segment<Real> segment) override;
  [[nodiscard]] std::uint64_t count_altered(Segment<Real> segment) override;
  void fill(Tile<Real> tile) override;
  void reference_sweep(Tile<Real> from, Real* to) override;
  [[nodiscard]] double squared_distance(Tile<Real> tile, const Real* other) override;
  [[nodiscard]] std::uint64_t digest(Tile<Real> tile) override;

 private:
  /// `fold_part(first, count)` gives one thread's result.
  template <typename Operator, typename FoldPart>
  void fold_in_parallel(std::int64_t count, const FoldPart& fold_part);

  int threads_;
  std::optional<double> folded_;
  ExactSum exact_sum_;
  double squared_norm_ = 0;
  std::optional<Chains<Real>> chains_;
  std::uint64_t wrong_chains_ = 0;
};

extern template class CpuKernels<float>;
extern template class CpuKernels<double>;

}  // namespace preheat::kernels
