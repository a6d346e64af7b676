/// Sends a node's result of a run to that node's daemon.
#pragma once

#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::program {

/// Every rank calls it, and the first of each node acts. It goes through the sibling `preheat`, so
/// that this program need not load gRPC, and it forks, so MPI should have ended. Without a daemon
/// it does nothing, and a failure is no more than a line on stderr.
void record_node_result(const v1::BenchResult& result, int rank) noexcept;

}  // namespace preheat::kernels::program
