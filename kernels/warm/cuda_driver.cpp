#include "kernels/warm/cuda_driver.h"

#include <dlfcn.h>

namespace preheat::kernels::warm {

CudaDriver::CudaDriver() : library_(dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL)) {
  if (library_ == nullptr) fail(Fault::unavailable, "cannot load NVIDIA's driver: {}", dlerror());
  call("cuInit", 0U);
}

bool CudaDriver::has(const char* function) const { return dlsym(library_, function) != nullptr; }

unsigned CudaDriver::capability_of(int device) const {
  constexpr int major_attribute = 75;
  constexpr int minor_attribute = 76;
  return 10 * get<int>("cuDeviceGetAttribute", major_attribute, device) +
         get<int>("cuDeviceGetAttribute", minor_attribute, device);
}

void CudaDriver::use_device(int device) const {
  call("cuCtxSetCurrent", get<Handle>("cuDevicePrimaryCtxRetain", device));
}

void* CudaDriver::symbol(const char* name) const {
  void* found = dlsym(library_, name);
  if (found == nullptr) fail(Fault::unavailable, "NVIDIA's driver is too old: it lacks {}", name);
  return found;
}

void CudaDriver::check(int status, const char* function) const {
  if (status == 0) return;
  const char* text = nullptr;
  reinterpret_cast<int (*)(int, const char**)>(symbol("cuGetErrorString"))(status, &text);
  fail(Fault::unavailable, "{}: {} (CUDA error {})", function, text == nullptr ? "failed" : text,
       status);
}

}  // namespace preheat::kernels::warm
