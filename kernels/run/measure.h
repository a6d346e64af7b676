/// Takes the samples, and turns them into a result's figures.
#pragma once

#include "kernels/run/context.h"
#include "kernels/run/workload.h"

namespace preheat::kernels::run {

/// Gathers every rank's report. Every rank must call it.
void set_rank_reports(v1::BenchResult& result, const v1::RankReport& own, const mpi::Team& team);

/// Every rank must call it. Throws WrongAnswer before it writes any time or rate.
void measure_workload(v1::BenchResult& result, Workload& workload, const Allowance& allowance,
                      mpi::Team& team, backend::Device& device, const Progress& progress);

/// Also sets the peak, where the rank reports give one.
void set_throughput(v1::BenchResult& result, double throughput);

}  // namespace preheat::kernels::run
