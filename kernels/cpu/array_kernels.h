/// Writes and verifies arrays on OpenMP threads.
#pragma once

#include "kernels/backend/kernel_set.h"

namespace preheat::kernels::cpu {

/// A thread gets the same part of the data in every kernel, so `fill` leaves the pages in the NUMA
/// node that will use them.
template <typename Real>
class ArrayKernels : public backend::ArrayKernels<Real> {
 public:
  explicit ArrayKernels(int threads) : threads_(threads) {}

  void fill(backend::Segment<Real> segment) override;
  [[nodiscard]] std::uint64_t count_altered(backend::Segment<Real> segment) override;

 private:
  int threads_;
};

extern template class ArrayKernels<float>;
extern template class ArrayKernels<double>;

}  // namespace preheat::kernels::cpu
