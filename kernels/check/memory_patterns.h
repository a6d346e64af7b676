/// The part of a deep check that looks for bad memory.
#pragma once

#include "kernels/check/measurement.h"

namespace preheat::kernels::check {

/// Writes every bit of about `bytes` of the device's memory as 0 and as 1, and each address with a
/// value of its own. Returns the bytes that it covered. Throws like `measure_device`.
[[nodiscard]] std::uint64_t test_memory(backend::Device& device, std::uint64_t bytes,
                                        const AnnounceStage& announce);

}  // namespace preheat::kernels::check
