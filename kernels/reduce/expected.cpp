#include "kernels/reduce/expected.h"

#include <algorithm>
#include <cmath>

#include "kernels/backend/patterns.h"

namespace preheat::kernels {

Pattern pattern_of(Reduction reduction) {
  const bool must_not_round = reduction == Reduction::sum || reduction == Reduction::dot;
  return must_not_round ? Pattern::steps : Pattern::mixed;
}

template <typename Real>
Expected Expected::of(Reduction reduction, const Part& part) {
  const auto first = static_cast<std::int64_t>(part.first);
  const auto end = static_cast<std::int64_t>(part.end());
  Expected expected;
  expected.reduction_ = reduction;
  if (reduction == Reduction::sum) {
    expected.units_ = running_total(end) - running_total(first);
  } else if (reduction == Reduction::dot) {
    for (auto index = first; index < end; ++index) {
      expected.units_ += array_element<int>(index) * weight<int>(index);
    }
  } else if (reduction == Reduction::exact_sum) {
    // An element has 92 bits at most and a random sign, which leaves the sum ample room.
    expected.unit_ = MixedElement<Real>::unit;
    for (auto index = first; index < end; ++index) {
      const MixedElement<Real> element(index);
      expected.units_ += __int128_t{element.digits} * (std::int64_t{1} << element.shift);
    }
  } else {
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    for (auto index = first; index < end; ++index) {
      const double value = MixedElement<Real>(index).value();
      least = std::min(least, value);
      most = std::max(most, value);
    }
    expected.extreme_ = reduction == Reduction::minimum ? least : most;
  }
  return expected;
}

template Expected Expected::of<float>(Reduction, const Part&);
template Expected Expected::of<double>(Reduction, const Part&);

void Expected::merge(const Expected& other) {
  units_ += other.units_;
  extreme_ = reduction_ == Reduction::minimum ? std::min(extreme_, other.extreme_)
                                              : std::max(extreme_, other.extreme_);
}

double Expected::value() const {
  if (reduction_ == Reduction::minimum || reduction_ == Reduction::maximum) return extreme_;
  return static_cast<double>(units_) * unit_;
}

}  // namespace preheat::kernels
