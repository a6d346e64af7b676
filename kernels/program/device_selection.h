/// Gives each rank its device.
#pragma once

#include "kernels/run/context.h"

namespace preheat::kernels::program {

/// Every rank gets the same back end: the one asked for, or else the first that all of them have.
/// That is the CPU only when no rank's node is known to have a GPU.
/// The ranks of a node take its GPUs in turn, or divide its cores. `startup` holds the phases that
/// have passed already.
[[nodiscard]] run::RankDevice select_device(const v1::BenchRequest& request, mpi::Team& team,
                                            run::StartupTimes startup);

}  // namespace preheat::kernels::program
