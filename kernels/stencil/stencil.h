/// The stencil benchmark: Jacobi sweeps over a 2-D or 3-D grid that is divided between the ranks.
#pragma once

#include <memory>

#include "kernels/run/workload.h"

namespace preheat::kernels::stencil {

/// The request has its defaults.
template <typename Real>
[[nodiscard]] std::unique_ptr<run::Workload> make_stencil(const v1::BenchRequest& request,
                                                          const run::Allowance& allowance,
                                                          mpi::Team& team, backend::Device& device);

}  // namespace preheat::kernels::stencil
