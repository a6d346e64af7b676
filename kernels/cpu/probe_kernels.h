/// The probes' kernels on OpenMP threads.
#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "kernels/probes/chains.h"
#include "kernels/probes/kernels.h"

namespace preheat::kernels::cpu {

template <typename Real>
class ProbeKernels : public probes::Kernels<Real> {
 public:
  explicit ProbeKernels(int threads) : threads_(threads) {}

  double start_chains(int batches) override;
  [[nodiscard]] std::uint64_t take_wrong_chains() override {
    return std::exchange(wrong_chains_, 0);
  }
  void start_chained_sum(backend::Segment<Real> segment, int links) override;
  [[nodiscard]] double finish_chained_sum() override {
    return std::exchange(folded_, {}).value_or(NAN);
  }

 private:
  int threads_;
  std::optional<probes::Chains<Real>> chains_;
  std::uint64_t wrong_chains_ = 0;
  std::optional<double> folded_;
};

extern template class ProbeKernels<float>;
extern template class ProbeKernels<double>;

}  // namespace preheat::kernels::cpu
