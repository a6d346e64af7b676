#include "kernels/backend/module.h"

#include <dlfcn.h>

#include "common/error.h"
#include "common/installation.h"

namespace preheat::kernels::backend {

void* load_symbol(std::string_view module, const char* symbol, int scope) {
  const auto path = module_directory() / fmt::format("{}.so", module);
  if (!std::filesystem::exists(path)) {
    fail(Fault::unavailable, "{} is missing; build preheat where its toolkit is installed",
         path.string());
  }
  // Never closed: GPU runtimes and MPI leave threads and exit handlers behind.
  void* library = dlopen(path.c_str(), RTLD_NOW | scope);
  if (library == nullptr) fail(Fault::unavailable, "{}", dlerror());
  void* address = dlsym(library, symbol);
  if (address == nullptr) {
    fail(Fault::unavailable, "{} belongs to another version of preheat", path.string());
  }
  return address;
}

Driver& load_driver(std::string_view name) {
  void* entry = load_symbol(name, "preheat_driver_5", RTLD_LOCAL);
  return *reinterpret_cast<decltype(&preheat_driver_5)>(entry)();
}

}  // namespace preheat::kernels::backend
