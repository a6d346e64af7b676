#include "kernels/cpu/reduce_kernels.h"

#include "kernels/backend/partition.h"
#include "kernels/cpu/parallel_fold.h"
#include "kernels/cpu/vector_kernels.h"

namespace preheat::kernels::cpu {

template <typename Real>
void ReduceKernels<Real>::start_fold(backend::Fold fold, backend::Segment<Real> segment) {
  backend::with_operator(fold, [&]<typename Operator>(Operator) {
    fold_in_parallel<Operator>(folded_, threads_, segment.count, [&](auto first, auto count) {
      return vector_kernels<Real>().fold(fold, segment.elements + first, count);
    });
  });
}

template <typename Real>
void ReduceKernels<Real>::start_dot(backend::Segment<Real> segment, const Real* factors) {
  fold_in_parallel<backend::Sum>(folded_, threads_, segment.count, [&](auto first, auto count) {
    return vector_kernels<Real>().dot(segment.elements + first, factors + first, count);
  });
}

template <typename Real>
void ReduceKernels<Real>::start_exact_sum(backend::Segment<Real> segment) {
#pragma omp parallel for num_threads(threads_) schedule(static)
  for (int thread = 0; thread < threads_; ++thread) {
    const auto part = backend::part_of(segment.count, threads_, thread);
    const auto own = vector_kernels<Real>().exact_sum(segment.elements + part.first,
                                                      static_cast<std::int64_t>(part.count));
#pragma omp critical
    exact_sum_.add(own);
  }
}

template class ReduceKernels<float>;
template class ReduceKernels<double>;

}  // namespace preheat::kernels::cpu
