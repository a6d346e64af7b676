/// Tells whether a node has GPUs without asking their driver, which may be dead.
#pragma once

#include "common/process.h"

namespace preheat::kernels::program {

/// PREHEAT_GPUS_ON_NODE, which the daemon sets. Or else the GPUs that Slurm gave the job, or else
/// the NVIDIA and AMD compute cards on the PCI bus.
[[nodiscard]] int known_gpus(const Environment& environment, const fs::path& sysfs);

}  // namespace preheat::kernels::program
