/// Names the kind of node for which cache entries are valid.
#pragma once

#include <span>

#include "preheat/internal/tool.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::daemon {

/// Equal on nodes with the same GPU models and CPU instruction set, however many GPUs they have.
[[nodiscard]] internal::Platform platform_of(std::span<const v1::Gpu> gpus, const v1::Cpu& cpu);

}  // namespace preheat::daemon
