/// The real CUDA back end, except that once in a process one bit of one bf16 result flips on one
/// SM. Tests install it as cuda.so.

#include "kernels/gpu/tensor_kernels.cuh"
#include "kernels/gpu/tensor_module.cuh"

namespace preheat::kernels::gpu {
namespace {

constexpr unsigned faulty_sm = 11;

__device__ unsigned has_flipped = 0;

template <probes::Format format>
struct FlippingTile : TensorTile<format> {
  __device__ explicit FlippingTile(const probes::Operands& operands)
      : TensorTile<format>(operands) {}

  __device__ void run_round(typename TensorTile<format>::Sums& sums) {
    TensorTile<format>::run_round(sums);
    if constexpr (format == probes::Format::bf16) {
      if (current_unit() == faulty_sm && threadIdx.x == 77 && atomicExch(&has_flipped, 1) == 0) {
        sums[5] ^= 1;
      }
    }
  }
};

}  // namespace

std::unique_ptr<probes::TensorKernels> load_tensor_kernels(const Properties& properties,
                                                           Stream stream) {
  return std::make_unique<TensorLauncher<FlippingTile>>(properties, stream);
}

}  // namespace preheat::kernels::gpu
