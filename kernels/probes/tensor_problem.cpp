#include "kernels/probes/tensor_problem.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>

#include "kernels/backend/patterns.h"

namespace preheat::kernels::probes {
namespace {

struct Encoding {
  std::string_view name;
  int bits;
  /// 0 for an integer.
  int exponent_bits;
  /// A round's sums stay within 2 to this power, up to which all tensor cores are exact.
  int exact_bits;
  /// The largest operand of an exact problem.
  std::int64_t largest;

  [[nodiscard]] constexpr int row_length() const { return row_words * 64 / bits; }
  [[nodiscard]] constexpr int fraction_bits() const { return bits - 1 - exponent_bits; }
  [[nodiscard]] constexpr bool is_exact() const {
    return largest * largest * row_length() * products_per_round <= std::int64_t{1} << exact_bits;
  }

  /// The sign, times 2 to the exponent, times 1.fraction.
  [[nodiscard]] std::uint64_t pack(bool is_negative, int exponent, std::uint64_t fraction) const {
    const std::uint64_t biased = exponent + (1 << (exponent_bits - 1)) - 1;
    return (is_negative ? 1ULL : 0ULL) << (bits - 1) | biased << fraction_bits() |
           (fraction & ((1ULL << fraction_bits()) - 1));
  }

  [[nodiscard]] std::uint64_t encode(std::int64_t integer) const {
    if (exponent_bits == 0 || integer == 0) return static_cast<std::uint8_t>(integer);
    const auto magnitude = static_cast<std::uint64_t>(std::abs(integer));
    const int exponent = 63 - std::countl_zero(magnitude);
    return pack(integer < 0, exponent, magnitude << (fraction_bits() - exponent));
  }
};

/// In the order of the enum. tf32 is stored as fp32, fp8 is E4M3, and Hopper adds fp8 products with
/// only 13 bits of fraction.
constexpr std::array<Encoding, format_count> encodings{{
    {"fp64", 64, 11, 52, 1 << 22},
    {"fp32", 32, 8, 22, 90},
    {"tf32", 32, 8, 22, 90},
    {"fp16", 16, 5, 22, 64},
    {"bf16", 16, 8, 22, 64},
    {"fp8", 8, 4, 13, 2},
    {"int8", 8, 0, 30, 127},
}};
static_assert(std::ranges::all_of(encodings, &Encoding::is_exact));

const Encoding& encoding_of(Format format) { return encodings.at(static_cast<int>(format)); }

/// Fills the left rows and then the right ones with what `element` makes of random bits.
template <typename Element>
Operands random_operands(const Encoding& encoding, std::uint64_t seed, const Element& element) {
  Operands operands{};
  auto counter = backend::scramble(seed + 1);
  for (auto* matrix : {&operands.left, &operands.right}) {
    for (auto& row : *matrix) {
      for (int bit = 0; bit < row_words * 64; bit += encoding.bits) {
        row[bit / 64] |= element(backend::scramble(++counter)) << bit % 64;
      }
    }
  }
  return operands;
}

std::uint64_t terms_of(Format format, std::int64_t sum) {
  if (format == Format::int8) return result_term(static_cast<std::uint32_t>(sum));
  if (format != Format::fp64) {
    return result_term(std::bit_cast<std::uint32_t>(static_cast<float>(sum)));
  }
  const auto halves = std::bit_cast<std::array<std::uint32_t, 2>>(static_cast<double>(sum));
  return result_term(halves[0]) + result_term(halves[1]);
}

}  // namespace

std::string_view name_of_format(Format format) { return encoding_of(format).name; }

double operations_per_round(Format format) {
  return 2.0 * tensor_rows * tensor_rows * encoding_of(format).row_length() * products_per_round;
}

TensorProblem exact_problem(Format format, std::uint64_t seed) {
  const auto& encoding = encoding_of(format);
  std::vector<std::int64_t> integers;
  const auto operands = random_operands(encoding, seed, [&](std::uint64_t random) {
    const auto offset = static_cast<std::int64_t>(random % (2 * encoding.largest + 1));
    return encoding.encode(integers.emplace_back(offset - encoding.largest));
  });
  const auto row = [&](int index) { return integers.begin() + index * encoding.row_length(); };
  std::uint64_t digest = 0;
  for (int left = 0; left < tensor_rows; ++left) {
    for (int right = tensor_rows; right < 2 * tensor_rows; ++right) {
      const auto dot = std::inner_product(row(left), row(left + 1), row(right), std::int64_t{0});
      digest += terms_of(format, dot * products_per_round);
    }
  }
  return {operands, digest};
}

TensorProblem rounded_problem(Format format, std::uint64_t seed) {
  const auto& encoding = encoding_of(format);
  return {random_operands(encoding, seed, [&](std::uint64_t random) -> std::uint64_t {
    if (encoding.exponent_bits == 0) return random & 0xff;
    // From 1/8 to 32, where every bit of the exponent varies and no format has a special value.
    return encoding.pack(random >> 63 != 0, static_cast<int>(random >> 60 & 7) - 3, random);
  })};
}

std::uint64_t commonest_digest(std::span<const BlockResult> results) {
  std::map<std::uint64_t, int> votes;
  for (const auto& result : results) ++votes[result.digest];
  return std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
}

std::vector<std::uint32_t> units_that_differ(std::span<const BlockResult> results,
                                             std::uint64_t digest) {
  std::set<std::uint32_t> units;
  for (const auto& result : results) {
    if (result.digest != digest) units.insert(result.unit);
  }
  return {units.begin(), units.end()};
}

}  // namespace preheat::kernels::probes
