/// The tensor cores' kernels are compiled apart from the others, for more exact architectures.
#pragma once

#include <memory>

#include "kernels/gpu/runtime.cuh"
#include "kernels/probes/tensor_kernels.h"

namespace preheat::kernels::gpu {

[[nodiscard]] std::unique_ptr<probes::TensorKernels> load_tensor_kernels(
    const Properties& properties, Stream stream);

}  // namespace preheat::kernels::gpu
