/// Divides a range of indices evenly, between ranks or between threads.
#pragma once

#include <algorithm>
#include <cstdint>

namespace preheat::kernels::backend {

struct Part {
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  [[nodiscard]] constexpr std::uint64_t end() const { return first + count; }
};

/// The larger parts come first, so any empty ones are last and never separate two neighbours.
[[nodiscard]] constexpr Part part_of(std::uint64_t total, std::uint64_t parts,
                                     std::uint64_t index) {
  const auto smallest = total / parts;
  const auto left_over = total % parts;
  return {index * smallest + std::min(index, left_over), smallest + (index < left_over ? 1 : 0)};
}

}  // namespace preheat::kernels::backend
