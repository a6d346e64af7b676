/// The node's first GPU, for the tests that need one.
#pragma once

#include <dlfcn.h>

#include "common/installation.h"
#include "kernels/backend/device.h"

namespace preheat::kernels {

/// Null when there is none.
inline std::unique_ptr<backend::Device> open_gpu() {
  for (const char* name : {"cuda.so", "hip.so"}) {
    const auto path = module_directory() / "../../../lib/preheat" / name;
    void* module = dlopen(path.lexically_normal().c_str(), RTLD_NOW);
    if (module == nullptr) continue;
    auto& driver = *reinterpret_cast<backend::Driver* (*)()>(dlsym(module, "preheat_driver_5"))();
    try {
      std::ignore = driver.start();
    } catch (const std::runtime_error&) {
      continue;
    }
    return driver.open(0);
  }
  return nullptr;
}

}  // namespace preheat::kernels
