/// NCCL, or RCCL on AMD GPUs, loaded at run time.
#pragma once

#include "kernels/fabric/fabric.h"

namespace preheat::kernels::fabric {

/// Throws Fault::unavailable, with the reason, unless the back end's library loads.
void load_nccl(v1::Backend backend);

/// Every rank must call it, after `load_nccl`.
[[nodiscard]] std::unique_ptr<Fabric> connect_nccl(v1::Backend backend, mpi::Team& team,
                                                   backend::Device& device);

}  // namespace preheat::kernels::fabric
