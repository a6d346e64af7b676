/// The stencil's answer for a few cells, worked out sequentially on the host from the cells that
/// can reach them. It knows nothing of ranks, halos, layouts or devices.
#pragma once

#include <cstdint>

#include "kernels/stencil/decomposition.h"

namespace preheat::kernels::stencil {

/// The digest of `box` after the problem's steps. It should be a line of cells, and the steps few.
template <typename Real>
[[nodiscard]] std::uint64_t expected_digest(const StencilProblem& problem, const Box& box);

}  // namespace preheat::kernels::stencil
