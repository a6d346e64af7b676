/// Whether MPI ranks can be launched: by the daemon on this node, and by srun across nodes.
#pragma once

#include "client/doctor/node_facts.h"

namespace preheat::client::doctor {

/// Has two ranks add a few numbers on the CPU, with the GPUs hidden. The result is not stored.
[[nodiscard]] Findings diagnose_mpi(NodeFacts& known);
/// Lists srun's MPI plug-ins, which needs no allocation.
[[nodiscard]] Findings diagnose_srun(NodeFacts& known);

[[nodiscard]] Finding judge_ranks(const std::string& mpirun, const v1::BenchResult& result);
/// `listing` is what `srun --mpi=list` prints.
[[nodiscard]] Finding judge_mpi_plugins(std::string_view listing);

}  // namespace preheat::client::doctor
