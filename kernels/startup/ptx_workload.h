/// The start-up benchmark's workload: PTX that any NVIDIA GPU can compile, and its right answers.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace preheat::kernels::startup {

constexpr unsigned startup_modules = 8;
constexpr const char* startup_kernel = "scramble";

/// The kernel runs as one block, in which each thread writes one value.
using StartupAnswer = std::array<std::uint32_t, 128>;

/// One long kernel, whose only parameter is the address of a StartupAnswer.
[[nodiscard]] std::string startup_ptx(unsigned module);
[[nodiscard]] StartupAnswer expected_startup_answer(unsigned module);

}  // namespace preheat::kernels::startup
