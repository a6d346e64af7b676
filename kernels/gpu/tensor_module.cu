#include "kernels/gpu/tensor_kernels.cuh"
#include "kernels/gpu/tensor_module.cuh"

namespace preheat::kernels::gpu {

std::unique_ptr<probes::TensorKernels> load_tensor_kernels(const Properties& properties,
                                                           Stream stream) {
  return std::make_unique<TensorLauncher<TensorTile>>(properties, stream);
}

}  // namespace preheat::kernels::gpu
