#include "kernels/cpu/probe_kernels.h"

#include "kernels/cpu/parallel_fold.h"
#include "kernels/cpu/vector_kernels.h"

namespace preheat::kernels::cpu {

template <typename Real>
double ProbeKernels<Real>::start_chains(int batches) {
  const auto& vectors = vector_kernels<Real>();
  if (!chains_) chains_ = probes::make_chains<Real>(vectors.fuses);
  // So that a batch outlasts the waking of the threads.
  const int runs = 16 * batches;
  std::uint64_t wrong = 0;
#pragma omp parallel for num_threads(threads_) schedule(static) reduction(+ : wrong)
  for (int thread = 0; thread < threads_; ++thread) {
    for (int run = 0; run < runs; ++run) wrong += vectors.chains(*chains_);
  }
  wrong_chains_ += wrong;
  return 2.0 * threads_ * runs * vectors.lanes * probes::chain_count * probes::chain_links;
}

template <typename Real>
void ProbeKernels<Real>::start_chained_sum(backend::Segment<Real> segment, int links) {
  fold_in_parallel<backend::Sum>(folded_, threads_, segment.count, [&](auto first, auto count) {
    return vector_kernels<Real>().chained_sum(segment.elements + first, count, links, 1);
  });
}

template class ProbeKernels<float>;
template class ProbeKernels<double>;

}  // namespace preheat::kernels::cpu
