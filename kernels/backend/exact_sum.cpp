#include "kernels/backend/exact_sum.h"

#include <algorithm>
#include <cmath>

namespace preheat::kernels::backend {
namespace {

/// Leaves the sign in the top limb, and 32 bits in each of the others.
void carry(ExactSum& sum) {
  for (int limb = 0; limb + 1 < ExactSum::limbs; ++limb) {
    sum.words[limb + 1] += sum.words[limb] >> ExactSum::limb_bits;
    sum.words[limb] &= ExactSum::limb_mask;
  }
}

}  // namespace

void ExactSum::add(double value) {
  bool is_crowded = false;
  split(value, [&](int word, std::int64_t amount) {
    words[word] += amount;
    is_crowded |= std::abs(words[word]) > std::int64_t{1} << 61;
  });
  if (is_crowded) carry(*this);
}

void ExactSum::add(const ExactSum& other) {
  for (int word = 0; word < word_count; ++word) words[word] += other.words[word];
  carry(*this);
}

double ExactSum::rounded() const {
  if (words[positive_infinities] > 0) return words[negative_infinities] > 0 ? NAN : HUGE_VAL;
  if (words[negative_infinities] > 0) return -HUGE_VAL;

  auto size = *this;
  carry(size);
  const bool is_negative = size.words[limbs - 1] < 0;
  if (is_negative) {
    for (auto& word : size.words) word = -word;
    carry(size);
  }
  int lowest = limbs - 3;
  while (lowest > 0 && size.words[lowest + 2] == 0) --lowest;
  __uint128_t digits = 0;
  for (int limb = lowest + 2; limb >= lowest; --limb)
    digits = digits << limb_bits | size.words[limb];
  // Three limbs hold at least 65 bits, so the last one can stand for all that lie below.
  if (std::any_of(size.words, size.words + lowest, [](auto word) { return word != 0; }))
    digits |= 1;
  const double nearest = std::ldexp(static_cast<double>(digits), lowest * limb_bits - 1074);
  return is_negative ? -nearest : nearest;
}

}  // namespace preheat::kernels::backend
