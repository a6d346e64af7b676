/// The operands that test tensor cores, their right answers, and the SMs that got them wrong.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/probes/tensor_kernels.h"

namespace preheat::kernels::probes {

[[nodiscard]] std::string_view name_of_format(Format format);

/// Of one block in one round. A multiply-add counts as two.
[[nodiscard]] double operations_per_round(Format format);

struct TensorProblem {
  Operands operands{};
  /// Of one round. Absent when it depends on how the hardware rounds.
  std::optional<std::uint64_t> digest;
};

/// Integers that are small enough for no tensor core to round any sum.
[[nodiscard]] TensorProblem exact_problem(Format format, std::uint64_t seed);

/// Numbers that use every bit of the format. Only another SM can say what their product is.
[[nodiscard]] TensorProblem rounded_problem(Format format, std::uint64_t seed);

/// The digest that the most blocks have. There must be a block.
[[nodiscard]] std::uint64_t commonest_digest(std::span<const BlockResult> results);

/// The SMs on which a block had another digest, each once and in order.
[[nodiscard]] std::vector<std::uint32_t> units_that_differ(std::span<const BlockResult> results,
                                                           std::uint64_t digest);

}  // namespace preheat::kernels::probes
