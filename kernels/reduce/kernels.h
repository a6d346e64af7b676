/// The kernels that a back end provides for reductions. nvcc and hipcc compile this as C++17.
#pragma once

#include "kernels/backend/exact_sum.h"
#include "kernels/backend/operators.h"
#include "kernels/backend/views.h"

namespace preheat::kernels::reduce {

template <typename Real>
class Kernels {
 public:
  virtual ~Kernels() = default;

  /// Folds at most `exact_run_length` elements in Real before it continues in double. All folds
  /// up to a `finish_fold` go into one result, so they must have the same operator.
  virtual void start_fold(backend::Fold fold, backend::Segment<Real> segment) = 0;
  /// A sum of the products with as many `factors`.
  virtual void start_dot(backend::Segment<Real> segment, const Real* factors) = 0;
  [[nodiscard]] virtual double finish_fold() = 0;

  /// All sums up to a `finish_exact_sum` go into one result.
  virtual void start_exact_sum(backend::Segment<Real> segment) = 0;
  [[nodiscard]] virtual backend::ExactSum finish_exact_sum() = 0;
};

}  // namespace preheat::kernels::reduce
