/// Whether MPI ranks can be launched: by the daemon on this node, and by srun across nodes.
#pragma once

#include "client/doctor/examination.h"

namespace preheat::client::doctor {

/// Has two ranks add a few numbers on the CPU, out of sight of the GPUs. Nothing is recorded.
[[nodiscard]] Findings examine_mpi(Known& known);
/// Asks srun what it can do, and so takes no allocation.
[[nodiscard]] Findings examine_srun(Known& known);

[[nodiscard]] Finding judge_ranks(const std::string& mpirun, const v1::BenchResult& result);
/// `listing` is what `srun --mpi=list` prints.
[[nodiscard]] Finding judge_mpi_plugins(std::string_view listing);

}  // namespace preheat::client::doctor
