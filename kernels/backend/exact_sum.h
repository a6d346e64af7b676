/// A sum of doubles that never rounds, and so is the same in any order and on any device.
#pragma once

#include <cstdint>

#include "kernels/backend/views.h"

namespace preheat::kernels::backend {

/// A fixed-point number that spans the whole range of double, in limbs of 32 bits from 2^-1074 up.
/// Each limb has a signed word of 64 bits, so 2^31 values can be added before carries must move.
struct ExactSum {
  static constexpr int limb_bits = 32;
  static constexpr std::int64_t limb_mask = (std::int64_t{1} << limb_bits) - 1;
  static constexpr int limbs = 68;
  /// The words after the limbs count infinities. A NaN counts as one of each sign.
  static constexpr int positive_infinities = limbs;
  static constexpr int negative_infinities = limbs + 1;
  static constexpr int word_count = limbs + 2;

  std::int64_t words[word_count] = {};

  /// Calls `add(word, amount)` for each word that `value` changes.
  template <typename Add>
  PREHEAT_HOST_DEVICE static void split(double value, const Add& add) {
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, &value, sizeof bits);
    const std::int64_t sign = bits >> 63 == 0 ? 1 : -1;
    const int exponent = static_cast<int>(bits >> 52 & 0x7ff);
    const auto fraction = bits & ((1ULL << 52) - 1);
    if (exponent == 0x7ff) {
      if (fraction != 0 || sign > 0) add(positive_infinities, 1);
      if (fraction != 0 || sign < 0) add(negative_infinities, 1);
      return;
    }
    const int position = exponent == 0 ? 0 : exponent - 1;
    const int shift = position % limb_bits;
    auto digits = exponent == 0 ? fraction : fraction | 1ULL << 52;
    auto piece = digits << shift;
    digits >>= limb_bits - shift;
    for (int limb = position / limb_bits; piece != 0 || digits != 0; ++limb) {
      add(limb, sign * static_cast<std::int64_t>(piece & limb_mask));
      piece = digits;
      digits >>= limb_bits;
    }
  }

  // These are for the host, and not for a module.

  void add(double value);
  void add(const ExactSum& other);
  /// The nearest double, ties to even.
  [[nodiscard]] double rounded() const;
};

/// How many doubles hold a running sum between two trips to an ExactSum. Each holds the rounding
/// errors of the one before, so they span values of about 70 binades for float and 90 for double.
template <typename Real>
constexpr int expansion_length = sizeof(Real) == sizeof(float) ? 2 : 3;

}  // namespace preheat::kernels::backend
