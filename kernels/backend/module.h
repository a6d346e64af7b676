/// Loads a GPU back end, or MPI, from the installation's module directory.
#pragma once

#include <string_view>

#include "kernels/backend/device.h"

namespace preheat::kernels::backend {

/// Opens `<module>.so` with `scope`, RTLD_LOCAL or RTLD_GLOBAL. Throws Fault::unavailable, with the
/// reason, when it cannot be loaded.
[[nodiscard]] void* load_symbol(std::string_view module, const char* symbol, int scope);

/// The same for the back end "cuda" or "hip".
[[nodiscard]] Driver& load_driver(std::string_view name);

}  // namespace preheat::kernels::backend
