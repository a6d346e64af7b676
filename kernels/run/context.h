/// What preheat-bench gives a benchmark, and the function that each benchmark's folder defines.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/benchmarks/list.h"
#include "kernels/backend/device.h"
#include "kernels/mpi/team.h"
#include "kernels/run/phases.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::kernels::run {

using Progress = std::function<void(const std::string&)>;

/// The device that one rank runs on. It has run its first kernel.
struct RankDevice {
  v1::Backend backend = v1::CPU;
  std::unique_ptr<backend::Device> device;
  backend::DeviceFacts facts;
  int cpu_threads = 0;
  /// Whether it takes turns with other ranks on its cores.
  bool shares_cores = false;
  /// Whether the CPU is used because no back end was named and there is no GPU.
  bool is_fallback = false;
  /// From the creation of the process to that first kernel.
  StartupTimes startup;
};

struct Context {
  /// Validated, and without its defaults.
  const v1::BenchRequest& request;
  mpi::Team& team;
  Progress progress;
  /// For a benchmark that needs a device. Every rank must call it.
  std::function<RankDevice()> open_device;
  /// Prints from this rank, whichever it is, and on any thread.
  std::function<void(const v1::BenchEvent&)> announce;
};

}  // namespace preheat::kernels::run

/// Every rank calls `run_benchmark` and gets the result. A wrong answer is a result too; a run that
/// has no answer throws a mpi::TeamError.
#define PREHEAT_DECLARE(value, name)                                        \
  namespace preheat::kernels::name {                                        \
  [[nodiscard]] v1::BenchResult run_benchmark(const run::Context& context); \
  }
PREHEAT_BENCHMARKS(PREHEAT_DECLARE)
#undef PREHEAT_DECLARE
