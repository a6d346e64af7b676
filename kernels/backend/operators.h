/// The operators that an array is folded with, each with its identity.
#pragma once

#include <cmath>

#include "kernels/backend/views.h"

namespace preheat::kernels::backend {

enum class Fold { sum, minimum, maximum };

struct Sum {
  static constexpr double identity = 0;

  template <typename Value>
  PREHEAT_HOST_DEVICE static Value combine(Value left, Value right) {
    return left + right;
  }
};

struct Minimum {
  static constexpr double identity = HUGE_VAL;

  template <typename Value>
  PREHEAT_HOST_DEVICE static Value combine(Value left, Value right) {
    return right < left ? right : left;
  }
};

struct Maximum {
  static constexpr double identity = -HUGE_VAL;

  template <typename Value>
  PREHEAT_HOST_DEVICE static Value combine(Value left, Value right) {
    return right > left ? right : left;
  }
};

/// Calls `use` with the operator, whose type it can then instantiate a template with.
template <typename Use>
auto with_operator(Fold fold, const Use& use) {
  if (fold == Fold::minimum) return use(Minimum{});
  if (fold == Fold::maximum) return use(Maximum{});
  return use(Sum{});
}

}  // namespace preheat::kernels::backend
