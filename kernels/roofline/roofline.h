/// The roofline benchmark: every ceiling of each rank's device.
#pragma once

#include "kernels/run/workload.h"

namespace preheat::kernels {

/// Every rank calls it, and gets its own device's. They measure at the same time, so what they
/// share is shared, except for copies between GPUs. Throws WrongAnswer when a probe's is.
[[nodiscard]] v1::Roofline measure_roofline(const v1::BenchRequest& request,
                                            const Allowance& allowance, Team& team, Device& device);

}  // namespace preheat::kernels
