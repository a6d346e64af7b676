/// Reductions on OpenMP threads.
#pragma once

#include <cmath>
#include <optional>
#include <utility>

#include "kernels/reduce/kernels.h"

namespace preheat::kernels::cpu {

template <typename Real>
class ReduceKernels : public reduce::Kernels<Real> {
 public:
  explicit ReduceKernels(int threads) : threads_(threads) {}

  void start_fold(backend::Fold fold, backend::Segment<Real> segment) override;
  void start_dot(backend::Segment<Real> segment, const Real* factors) override;
  [[nodiscard]] double finish_fold() override { return std::exchange(folded_, {}).value_or(NAN); }
  void start_exact_sum(backend::Segment<Real> segment) override;
  [[nodiscard]] backend::ExactSum finish_exact_sum() override {
    return std::exchange(exact_sum_, {});
  }

 private:
  int threads_;
  std::optional<double> folded_;
  backend::ExactSum exact_sum_;
};

extern template class ReduceKernels<float>;
extern template class ReduceKernels<double>;

}  // namespace preheat::kernels::cpu
