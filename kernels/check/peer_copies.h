/// The part of a deep check that copies between GPUs.
#pragma once

#include "kernels/check/measurement.h"

namespace preheat::kernels::check {

/// Measures and verifies each pair of the request's GPUs in turn, in both directions. The driver
/// has been started, and shows as many GPUs as the request names.
[[nodiscard]] internal::Measurement measure_peer_copies(backend::Driver& driver,
                                                        const internal::MeasureRequest& request,
                                                        const AnnounceStage& announce);

}  // namespace preheat::kernels::check
