/// Takes the samples, and turns them into a result's figures.
#pragma once

#include "kernels/run/benchmark.h"
#include "kernels/run/workload.h"

namespace preheat::kernels {

// Every rank makes these calls.

void set_rank_reports(v1::BenchResult& result, const v1::RankReport& own, const Team& team);

// These throw WrongAnswer before they write any time or rate.

void measure_workload(v1::BenchResult& result, Workload& workload, const Allowance& allowance,
                      Team& team, Device& device, const Progress& progress);
void measure_ceilings(v1::BenchResult& result, const Allowance& allowance, Team& team,
                      Device& device);

}  // namespace preheat::kernels
