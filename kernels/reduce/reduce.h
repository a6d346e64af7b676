/// The reduction benchmark: each rank folds its part of an array, and the ranks fold their results.
#pragma once

#include <memory>

#include "kernels/run/workload.h"

namespace preheat::kernels {

/// The request has its defaults.
template <typename Real>
[[nodiscard]] std::unique_ptr<Workload> make_reduce(const v1::BenchRequest& request,
                                                    const Allowance& allowance, Team& team,
                                                    Device& device);

}  // namespace preheat::kernels
