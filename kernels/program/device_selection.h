/// Gives each rank its device.
#pragma once

#include "kernels/run/context.h"

namespace preheat::kernels::program {

/// Every rank gets the same back end: the one asked for, or else the first that all of them have.
/// The ranks of a node take its GPUs in turn, or divide its cores. `startup` holds the phases that
/// have passed already.
[[nodiscard]] run::RankDevice select_device(const v1::BenchRequest& request, mpi::Team& team,
                                            run::StartupTimes startup);

}  // namespace preheat::kernels::program
