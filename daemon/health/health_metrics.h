/// Checks and their findings, as metrics.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "common/guarded.h"
#include "daemon/metrics/scrape.h"
#include "preheat/v1/health.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::daemon::health {

class HealthMetrics {
 public:
  void count(const v1::Verdict& verdict);

  /// Rates are exported only for GPUs that still respond, so that a hung driver leaves no stale
  /// ones.
  void collect(const std::optional<v1::Verdict>& latest, std::span<const v1::Gpu> responding,
               Scrape& scrape) const;

 private:
  struct Totals {
    std::map<v1::Outcome, double> measured;
    double reused = 0;
    double seconds = 0;
  };
  Guarded<Totals> totals_;
};

}  // namespace preheat::daemon::health
