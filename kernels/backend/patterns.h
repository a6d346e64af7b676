/// The benchmarks' data and digests. They depend on position alone, so every back end and every
/// division between ranks has the same ones.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/backend/views.h"

namespace preheat::kernels::backend {

/// One to one: different inputs never give the same output.
PREHEAT_HOST_DEVICE constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 32)) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 29)) * 0xbf58476d1ce4e5b9;
  return bits ^ (bits >> 32);
}

/// The sum of the array's first `count` elements, plus a constant. Elements are defined as the
/// steps of this function: they look random, yet any range has its exact sum in closed form.
PREHEAT_HOST_DEVICE constexpr std::int64_t running_total(std::int64_t count) {
  return 256 * count + static_cast<std::int64_t>(scramble(count) >> 56);
}

/// An integer from 1 to 511. None is 0, so a skipped or repeated element changes the sum. With
/// `terms`, the sum of so many elements from `index` on.
template <typename Real>
PREHEAT_HOST_DEVICE constexpr Real array_element(std::int64_t index, int terms = 1) {
  return static_cast<Real>(static_cast<int>(running_total(index + terms) - running_total(index)));
}

/// An integer from 1 to 16: the second factor in a dot product.
template <typename Real>
PREHEAT_HOST_DEVICE constexpr Real weight(std::int64_t index) {
  return static_cast<Real>(1 + static_cast<int>(scramble(~index) >> 60));
}

/// This many elements, or their products with weights, add up without rounding in any order: in
/// float, and in double.
constexpr std::int64_t exact_run_length = std::int64_t{1} << (24 - 13);
constexpr std::int64_t longest_exact_array = std::int64_t{1} << (53 - 13);

/// Of either sign, from 2^-20 to 2^20 in size, with every bit of the fraction in use: a sum of
/// these rounds differently in every order. It is `digits` times 2^`shift` times the unit.
template <typename Real>
struct MixedElement {
  static constexpr int fraction_bits = std::is_same_v<Real, float> ? 23 : 52;
  static constexpr double unit = 0x1p-20 / static_cast<double>(std::int64_t{1} << fraction_bits);

  PREHEAT_HOST_DEVICE constexpr explicit MixedElement(std::int64_t index) {
    const auto bits = scramble(index + 1);
    digits = static_cast<std::int64_t>(bits >> (64 - fraction_bits) | 1ULL << fraction_bits);
    digits *= 1 - 2 * static_cast<std::int64_t>(bits & 1);
    shift = static_cast<int>((bits >> 1 & 1023) * 40 / 1024);
  }

  [[nodiscard]] PREHEAT_HOST_DEVICE constexpr Real value() const {
    const auto scale = static_cast<double>(std::int64_t{1} << shift) * unit;
    return static_cast<Real>(static_cast<double>(digits) * scale);
  }

  std::int64_t digits = 0;
  int shift = 0;
};

/// What belongs at `index` of the segment.
template <typename Real>
PREHEAT_HOST_DEVICE constexpr Real element_of(const Segment<Real>& segment, std::int64_t index) {
  index += segment.first_index;
  if (segment.pattern == Pattern::steps) return array_element<Real>(index, segment.terms);
  if (segment.pattern == Pattern::weights) return weight<Real>(index);
  return MixedElement<Real>(index).value();
}

PREHEAT_HOST_DEVICE constexpr std::uint64_t cell_key(std::int64_t column, std::int64_t row,
                                                     std::int64_t plane) {
  return scramble(scramble(plane) + row) + static_cast<std::uint64_t>(column);
}

/// In [1, 2), with every bit of the fraction in use. The ring around the grid keeps these values,
/// so sweeps never flatten the grid and never reach the slow subnormal numbers.
template <typename Real>
PREHEAT_HOST_DEVICE constexpr Real initial_cell(std::int64_t column, std::int64_t row,
                                                std::int64_t plane = 0) {
  constexpr int fraction_bits = std::is_same_v<Real, float> ? 23 : 52;
  constexpr Real last_place = Real{1} / static_cast<Real>(std::int64_t{1} << fraction_bits);
  const auto fraction = scramble(cell_key(column, row, plane)) >> (64 - fraction_bits);
  return 1 + static_cast<Real>(static_cast<std::int64_t>(fraction)) * last_place;
}

/// A grid's digest is the sum of these, modulo 2^64, in any order. A change to one cell always
/// changes it.
template <typename Real>
PREHEAT_HOST_DEVICE std::uint64_t digest_term(Real value, std::int64_t column, std::int64_t row,
                                              std::int64_t plane = 0) {
  std::conditional_t<std::is_same_v<Real, float>, std::uint32_t, std::uint64_t> bits = 0;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return scramble(scramble(cell_key(column, row, plane)) + bits);
}

}  // namespace preheat::kernels::backend
