/// NVIDIA's driver API, loaded at run time, so that a build without the toolkit can compile PTX
/// too.
#pragma once

#include <string>

#include "common/error.h"

namespace preheat::kernels::warm {

class CudaDriver {
 public:
  /// A context, library, module, function or linker.
  using Handle = void*;

  /// Loads and initializes it, and never unloads it. Throws Fault::unavailable, as every call here
  /// does.
  CudaDriver();

  /// The arguments must have exactly the types of the function's parameters.
  template <typename... Arguments>
  void call(const char* function, Arguments... arguments) const {
    check(reinterpret_cast<int (*)(Arguments...)>(symbol(function))(arguments...), function);
  }

  /// For a function whose first parameter receives the result.
  template <typename Value, typename... Arguments>
  [[nodiscard]] Value get(const char* function, Arguments... arguments) const {
    Value value{};
    call(function, &value, arguments...);
    return value;
  }

  [[nodiscard]] bool has(const char* function) const;
  /// 90 for an sm_90.
  [[nodiscard]] unsigned capability_of(int device) const;
  /// Makes the device's primary context the calling thread's.
  void use_device(int device) const;

 private:
  [[nodiscard]] void* symbol(const char* name) const;
  void check(int status, const char* function) const;

  void* library_;
};

}  // namespace preheat::kernels::warm
