#include "kernels/backend/module.h"

#include <dlfcn.h>

#include "common/error.h"
#include "common/installation.h"

namespace preheat::kernels::backend {

Driver& load_driver(std::string_view name) {
  const auto path = module_directory() / fmt::format("{}.so", name);
  if (!std::filesystem::exists(path)) {
    fail(Fault::unavailable, "{} is missing; build preheat where its toolkit is installed",
         path.string());
  }
  // Never closed: GPU runtimes leave threads and exit handlers behind.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) fail(Fault::unavailable, "{}", dlerror());
  auto* entry = reinterpret_cast<decltype(&preheat_driver_4)>(dlsym(module, "preheat_driver_4"));
  if (entry == nullptr) {
    fail(Fault::unavailable, "{} belongs to another version of preheat", path.string());
  }
  return *entry();
}

}  // namespace preheat::kernels::backend
