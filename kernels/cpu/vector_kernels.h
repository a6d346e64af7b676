/// The CPU's measured kernels, for one thread, in the widest vectors that the processor has.
#pragma once

#include <cstdint>

#include "kernels/backend/exact_sum.h"
#include "kernels/backend/operators.h"
#include "kernels/probes/chains.h"

namespace preheat::kernels::cpu {

/// Streaming stores spare memory the read of each line that is written, but leave nothing in the
/// cache for the next sweep. They need an aligned row.
enum class Stores { cached, streaming };

/// One row of a sweep, and the rows around it.
template <typename Real>
struct RowSweep {
  const Real* centre;
  const Real* above;
  const Real* below;
  Real* to;
  std::int64_t width;
  Stores stores = Stores::cached;
  bool wants_squares = false;
  const Real* front = nullptr;  ///< Null in a 2-D grid.
  const Real* back = nullptr;
};

template <typename Real>
struct VectorKernels {
  int lanes;
  bool fuses;  ///< Whether a multiply-add rounds once.

  double (*fold)(backend::Fold fold, const Real* elements, std::int64_t count);
  double (*dot)(const Real* elements, const Real* factors, std::int64_t count);
  /// `one` is an argument, so that the compiler must multiply by it.
  double (*chained_sum)(const Real* elements, std::int64_t count, int links, Real one);
  backend::ExactSum (*exact_sum)(const Real* elements, std::int64_t count);
  /// Returns the squares of the changes, if they are wanted.
  double (*sweep_row)(const RowSweep<Real>& row);
  /// Runs the chains in every lane, and counts those that end wrongly.
  std::uint64_t (*chains)(const probes::Chains<Real>& chains);
};

template <typename Real>
[[nodiscard]] const VectorKernels<Real>& vector_kernels();
template <>
const VectorKernels<float>& vector_kernels();
template <>
const VectorKernels<double>& vector_kernels();

/// Makes this thread's streaming stores visible to the others.
void flush_streaming_stores();

}  // namespace preheat::kernels::cpu
