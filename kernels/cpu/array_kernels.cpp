#include "kernels/cpu/array_kernels.h"

#include "kernels/backend/patterns.h"

namespace preheat::kernels::cpu {

template <typename Real>
void ArrayKernels<Real>::fill(backend::Segment<Real> segment) {
#pragma omp parallel for num_threads(threads_) schedule(static)
  for (std::int64_t index = 0; index < segment.count; ++index) {
    segment.elements[index] = backend::element_of(segment, index);
  }
}

template <typename Real>
std::uint64_t ArrayKernels<Real>::count_altered(backend::Segment<Real> segment) {
  std::uint64_t altered = 0;
#pragma omp parallel for num_threads(threads_) schedule(static) reduction(+ : altered)
  for (std::int64_t index = 0; index < segment.count; ++index) {
    if (segment.elements[index] != backend::element_of(segment, index)) ++altered;
  }
  return altered;
}

template class ArrayKernels<float>;
template class ArrayKernels<double>;

}  // namespace preheat::kernels::cpu
