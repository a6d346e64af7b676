/// The kernel interfaces that every back end implements: one for each algorithm, declared in that
/// algorithm's folder.
///
/// Calls run in order, and may return before their work is done unless they return a value. No view
/// is empty. A view may lie in staging memory too.
#pragma once

#include <cstdint>

#include "kernels/backend/views.h"

namespace preheat::kernels::probes {
template <typename Real>
class Kernels;
class TensorKernels;
}  // namespace preheat::kernels::probes

namespace preheat::kernels::reduce {
template <typename Real>
class Kernels;
}

namespace preheat::kernels::stencil {
template <typename Real>
class Kernels;
}

namespace preheat::kernels::backend {

/// Writes and verifies the arrays of patterns.h. It shares no code with the measured kernels.
template <typename Real>
class ArrayKernels {
 public:
  virtual ~ArrayKernels() = default;

  virtual void fill(Segment<Real> segment) = 0;
  /// How many elements are no longer what `fill` wrote.
  [[nodiscard]] virtual std::uint64_t count_altered(Segment<Real> segment) = 0;
};

/// A device's kernels in one precision. The members are references, so a back end that leaves one
/// out does not compile.
template <typename Real>
struct KernelSet {
  ArrayKernels<Real>& arrays;
  probes::Kernels<Real>& probes;
  reduce::Kernels<Real>& reduce;
  stencil::Kernels<Real>& stencil;
};

}  // namespace preheat::kernels::backend
