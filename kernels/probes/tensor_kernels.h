/// The kernels that a GPU provides for its tensor cores. nvcc and hipcc compile this as C++17.
///
/// Every block works out the same matrix product many times, and reports a digest of its results
/// and the SM that it ran on.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/backend/views.h"

namespace preheat::kernels::probes {

/// Of the operands. Sums are in fp64 for fp64, in int32 for int8, and otherwise in fp32.
enum class Format { fp64, fp32, tf32, fp16, bf16, fp8, int8 };
constexpr int format_count = static_cast<int>(Format::int8) + 1;

/// The product has this many rows and columns.
constexpr int tensor_rows = 64;
/// One instruction takes four words from each row of its operands, in any format.
constexpr int step_words = 4;
constexpr int tensor_steps = 4;
constexpr int row_words = tensor_steps * step_words;
/// A round starts from zero, and adds the product this many times.
constexpr int products_per_round = 16;

/// An element of the product is the dot product of a left row and a right row.
struct Operands {
  std::uint64_t left[tensor_rows][row_words];
  std::uint64_t right[tensor_rows][row_words];
};

/// A digest is the sum of these over each 32 bits of each round's results, modulo 2^64. Any change
/// to one result changes it. It ignores where a result lies, which differs between instructions.
PREHEAT_HOST_DEVICE constexpr std::uint64_t result_term(std::uint32_t bits) {
  return std::uint64_t{bits} * bits;
}

struct BlockResult {
  std::uint64_t digest;
  /// The SM, or the compute unit on AMD.
  std::uint32_t unit;
};

class TensorKernels {
 public:
  virtual ~TensorKernels() = default;

  /// "SM" or "CU".
  [[nodiscard]] virtual const char* unit_name() const = 0;
  /// False when the GPU lacks the format, or the code that it runs does.
  [[nodiscard]] virtual bool supports(Format format) = 0;

  virtual void set_operands(const Operands& operands) = 0;
  /// Fills every SM with blocks that each make so many rounds.
  virtual void start_rounds(Format format, int rounds) = 0;
  /// Waits for the blocks. Each start needs a call of this before the next.
  [[nodiscard]] virtual std::vector<BlockResult> take_results() = 0;
};

}  // namespace preheat::kernels::probes
