/// Gives each rank its device.
#pragma once

#include <memory>
#include <string>

#include "kernels/backend/device.h"
#include "kernels/mpi/team.h"
#include "kernels/startup/phases.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::kernels {

struct Placement {
  v1::Backend backend = v1::CPU;
  /// It has run its first kernel.
  std::unique_ptr<Device> device;
  DeviceFacts facts;
  int cpu_threads = 0;
  /// Why the CPU stands in for a GPU, when it does.
  std::string fallback_reason;
};

/// Every rank gets the same back end: the one asked for, or else the first that all of them have.
/// The ranks of a node take its GPUs in turn, or divide its cores.
[[nodiscard]] Placement place_rank(const v1::BenchRequest& request, Team& team,
                                   StartupTimes& startup);

}  // namespace preheat::kernels
