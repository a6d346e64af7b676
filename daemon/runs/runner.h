/// Runs benchmarks on this node, one at a time, and keeps their results.
#pragma once

#include <functional>
#include <mutex>

#include "common/benchmarks/bench_output.h"
#include "daemon/health/health.h"
#include "daemon/inventory/monitor.h"
#include "daemon/runs/bench_metrics.h"
#include "daemon/state/state.h"

namespace preheat::daemon::runs {

struct RunObserver {
  BenchOutput::Progress progress;
  /// Polled about twenty times a second.
  std::function<bool()> cancelled;
};

class Runner {
 public:
  Runner(const Config& config, State& state, const InventoryMonitor& inventory,
         health::Health& health, BenchMetrics& metrics);

  /// No rank is left when this returns or throws. `ranks` may be 0, for one on each GPU.
  [[nodiscard]] v1::BenchResult run(v1::BenchRequest request, unsigned ranks,
                                    const RunObserver& observer);

 private:
  [[nodiscard]] unsigned default_ranks(v1::Backend backend) const;
  [[nodiscard]] v1::BenchResult launch(const v1::BenchRequest& request, unsigned ranks,
                                       const RunObserver& observer) const;

  const Config& config_;
  State& state_;
  const InventoryMonitor& inventory_;
  health::Health& health_;
  BenchMetrics& metrics_;
  std::mutex running_;
};

}  // namespace preheat::daemon::runs
