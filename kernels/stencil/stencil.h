/// The stencil benchmark: Jacobi sweeps over a 2-D or 3-D grid that is divided between the ranks.
#pragma once

#include <memory>

#include "kernels/run/workload.h"

namespace preheat::kernels {

/// The request has its defaults.
template <typename Real>
[[nodiscard]] std::unique_ptr<Workload> make_stencil(const v1::BenchRequest& request,
                                                     const Allowance& allowance, Team& team,
                                                     Device& device);

}  // namespace preheat::kernels
