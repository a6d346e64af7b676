/// The reduction benchmark: each rank folds its part of an array, and the ranks fold their results.
#pragma once

#include <memory>

#include "kernels/run/workload.h"

namespace preheat::kernels::reduce {

/// The request has its defaults.
template <typename Real>
[[nodiscard]] std::unique_ptr<run::Workload> make_reduce(const v1::BenchRequest& request,
                                                         const run::Allowance& allowance,
                                                         mpi::Team& team, backend::Device& device);

}  // namespace preheat::kernels::reduce
