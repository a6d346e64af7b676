#include "kernels/reduce/expected.h"

#include <algorithm>
#include <cmath>

#include "kernels/backend/patterns.h"

namespace preheat::kernels::reduce {

backend::Pattern pattern_of(Reduction reduction) {
  const bool must_not_round = reduction == Reduction::sum || reduction == Reduction::dot;
  return must_not_round ? backend::Pattern::steps : backend::Pattern::mixed;
}

template <typename Real>
Expected Expected::of(Reduction reduction, const backend::Part& part) {
  const auto first = static_cast<std::int64_t>(part.first);
  const auto end = static_cast<std::int64_t>(part.end());
  Expected expected;
  expected.reduction_ = reduction;
  if (reduction == Reduction::sum) {
    expected.units_ = backend::running_total(end) - backend::running_total(first);
  } else if (reduction == Reduction::dot) {
    for (auto index = first; index < end; ++index) {
      expected.units_ += backend::array_element<int>(index) * backend::weight<int>(index);
    }
  } else if (reduction == Reduction::exact_sum) {
    // An element has 92 bits at most and a random sign, which leaves the sum ample room.
    expected.unit_ = backend::MixedElement<Real>::unit;
    for (auto index = first; index < end; ++index) {
      const backend::MixedElement<Real> element(index);
      expected.units_ += __int128_t{element.digits} * (std::int64_t{1} << element.shift);
    }
  } else {
    double minimum = HUGE_VAL;
    double maximum = -HUGE_VAL;
    for (auto index = first; index < end; ++index) {
      const double value = backend::MixedElement<Real>(index).value();
      minimum = std::min(minimum, value);
      maximum = std::max(maximum, value);
    }
    expected.extreme_ = reduction == Reduction::minimum ? minimum : maximum;
  }
  return expected;
}

template Expected Expected::of<float>(Reduction, const backend::Part&);
template Expected Expected::of<double>(Reduction, const backend::Part&);

void Expected::merge(const Expected& other) {
  units_ += other.units_;
  extreme_ = reduction_ == Reduction::minimum ? std::min(extreme_, other.extreme_)
                                              : std::max(extreme_, other.extreme_);
}

double Expected::value() const {
  if (reduction_ == Reduction::minimum || reduction_ == Reduction::maximum) return extreme_;
  return static_cast<double>(units_) * unit_;
}

}  // namespace preheat::kernels::reduce
