/// Runs one benchmark, from the request to the verified result.
#pragma once

#include <functional>
#include <string>

#include "kernels/mpi/team.h"
#include "kernels/startup/phases.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::kernels {

using Progress = std::function<void(const std::string&)>;

/// Every rank calls it and gets the result. A wrong answer is a result; a run that gives no answer
/// throws a TeamError. `startup` holds the phases that have passed already.
[[nodiscard]] v1::BenchResult run_benchmark(const v1::BenchRequest& request, Team& team,
                                            StartupTimes startup, const Progress& progress);

}  // namespace preheat::kernels
