/// A reduction's right answer, worked out on the host from the data's definition. Sums are made in
/// integers, so they share nothing with the kernels' way of avoiding rounding.
#pragma once

#include "kernels/backend/partition.h"
#include "kernels/backend/views.h"

namespace preheat::kernels::reduce {

enum class Reduction { sum, exact_sum, minimum, maximum, dot };

[[nodiscard]] backend::Pattern pattern_of(Reduction reduction);

/// Trivial to copy, so that ranks can send it.
class Expected {
 public:
  /// A plain sum has a closed form. The others visit every element.
  template <typename Real>
  [[nodiscard]] static Expected of(Reduction reduction, const backend::Part& part);

  /// Takes in the answer for another part.
  void merge(const Expected& other);
  /// The nearest double.
  [[nodiscard]] double value() const;

 private:
  Reduction reduction_ = Reduction::sum;
  __int128_t units_ = 0;
  double unit_ = 1;
  double extreme_ = 0;
};

}  // namespace preheat::kernels::reduce
