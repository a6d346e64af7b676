/// The tensor cores of the GPUs in fake_gpu.cpp: an H100's formats and SMs, worked out on the CPU.
/// It decodes the operands itself, so it also tests how the check encodes them.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "kernels/probes/tensor_kernels.h"
#include "tests/gpu/fake_pace.h"

namespace preheat::kernels {

class FakeTensorCores final : public probes::TensorKernels {
  using Format = probes::Format;

 public:
  FakeTensorCores(std::string fault, Pace& pace) : fault_(std::move(fault)), pace_(pace) {}

  [[nodiscard]] const char* unit_name() const override { return "SM"; }

  [[nodiscard]] bool supports(Format format) override {
    return format != Format::fp32 && fault_ != "no_tensor_cores";
  }

  void set_operands(const probes::Operands& operands) override {
    if (operands.left[0][0] != operands_.left[0][0]) product_.clear();
    operands_ = operands;
  }

  void start_rounds(Format format, int rounds) override {
    if (product_.empty() || format != format_) multiply(format);
    const auto digest = digest_of(product_);
    results_.clear();
    for (std::uint32_t unit = 0; unit < units; ++unit) results_.push_back({digest * rounds, unit});

    auto flipped = product_;
    flipped[100] ^= 1;
    const auto error = digest_of(flipped) - digest;
    if (fault_ == "tensor_bit" && format == Format::fp8) results_[77].digest += error;
    if (fault_ == "tensor_rounding" && has_fractions_) results_[5].digest += error;
    // Only a deep check's load has launches this long.
    if (fault_ == "hot_tensor_bit" && rounds > 5000) results_[131].digest += error;
    for (auto& result : results_) {
      if (fault_ == "all_tensor_cores") result.digest += error;
      if (fault_ == "tensor_cluster" && result.unit % 8 == 2) result.digest += error;
    }

    const auto layout = layout_of(format);
    const double operations = 2.0 * probes::tensor_rows * probes::tensor_rows *
                              layout.row_length() * probes::products_per_round * rounds * units;
    const double speed = layout.speed * (fault_ == "slow_tensor_cores" ? 0.5 : 1);
    pace_.run([&] { return Pace::Cost{.fp32_operations = operations / speed}; });
  }

  [[nodiscard]] std::vector<probes::BlockResult> take_results() override { return results_; }

 private:
  static constexpr std::uint32_t units = 132;

  struct Layout {
    int bits;
    int fraction_bits;
    /// As a multiple of fp32 without tensor cores.
    double speed;

    [[nodiscard]] int row_length() const { return probes::row_words * 64 / bits; }
  };

  static Layout layout_of(Format format) {
    switch (format) {
      case Format::fp64: return {64, 52, 1};
      case Format::fp32:
      case Format::tf32: return {32, 23, 7};
      case Format::fp16: return {16, 10, 14};
      case Format::bf16: return {16, 7, 14};
      case Format::fp8: return {8, 3, 28};
      case Format::int8: break;
    }
    return {8, 0, 28};
  }

  static double decode(Layout layout, std::uint64_t bits) {
    if (layout.fraction_bits == 0) return static_cast<std::int8_t>(bits);
    const int exponent_bits = layout.bits - 1 - layout.fraction_bits;
    const auto exponent = static_cast<int>(bits >> layout.fraction_bits) % (1 << exponent_bits);
    if (exponent == 0) return 0;
    const auto one = std::uint64_t{1} << layout.fraction_bits;
    const int bias = (1 << (exponent_bits - 1)) - 1;
    const double size =
        std::ldexp(static_cast<double>(one + bits % one), exponent - bias - layout.fraction_bits);
    return bits >> (layout.bits - 1) == 0 ? size : -size;
  }

  static std::vector<double> decode_row(Layout layout, const std::uint64_t* words) {
    std::vector<double> row;
    for (int bit = 0; bit < probes::row_words * 64; bit += layout.bits) {
      row.push_back(decode(layout, words[bit / 64] >> bit % 64 & ~0ULL >> (64 - layout.bits)));
    }
    return row;
  }

  static std::uint64_t digest_of(const std::vector<std::uint32_t>& words) {
    return std::transform_reduce(words.begin(), words.end(), std::uint64_t{0}, std::plus(),
                                 probes::result_term);
  }

  /// The results of one round.
  void multiply(Format format) {
    format_ = format;
    product_.clear();
    has_fractions_ = false;
    std::vector<std::vector<double>> right_rows;
    for (const auto& row : operands_.right)
      right_rows.push_back(decode_row(layout_of(format), row));
    for (const auto& row : operands_.left) {
      const auto left = decode_row(layout_of(format), row);
      for (const auto& right : right_rows) {
        add_result(probes::products_per_round *
                   std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0));
      }
    }
  }

  void add_result(double sum) {
    has_fractions_ = has_fractions_ || sum != std::floor(sum);
    if (format_ == Format::fp64) {
      const auto halves = std::bit_cast<std::array<std::uint32_t, 2>>(sum);
      product_.insert(product_.end(), halves.begin(), halves.end());
    } else if (format_ == Format::int8) {
      product_.push_back(static_cast<std::int32_t>(sum));
    } else {
      product_.push_back(std::bit_cast<std::uint32_t>(static_cast<float>(sum)));
    }
  }

  std::string fault_;
  Pace& pace_;
  probes::Operands operands_{};
  Format format_{};
  std::vector<std::uint32_t> product_;
  bool has_fractions_ = false;
  std::vector<probes::BlockResult> results_;
};

}  // namespace preheat::kernels
