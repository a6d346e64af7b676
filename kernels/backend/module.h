/// Loads a GPU back end from the installation's module directory.
#pragma once

#include <string_view>

#include "kernels/backend/device.h"

namespace preheat::kernels::backend {

/// `name` is "cuda" or "hip". Throws Fault::unavailable, with the reason, when it cannot be loaded.
[[nodiscard]] Driver& load_driver(std::string_view name);

}  // namespace preheat::kernels::backend
