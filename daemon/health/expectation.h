/// The floor for a measured rate, from the device's peak, its siblings, its baseline and the site's
/// configuration.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "common/checks/quantities.h"
#include "daemon/config/check_config.h"
#include "daemon/health/device.h"
#include "preheat/internal/check.pb.h"
#include "preheat/v1/health_records.pb.h"

namespace preheat::daemon::health {

using Rates = std::map<checks::Quantity, double>;

/// What a device is compared with.
struct References {
  /// Empty when the driver could not be queried.
  internal::GpuCondition condition;
  Rates siblings;
  Rates baseline;
};

struct Assessment {
  /// With the highest of the floors that apply.
  v1::Figure figure;
  checks::Scope scope = checks::Scope::device;
  bool is_slow = false;
  /// The device is slow by more than our own estimate of how close to its peak it should get.
  bool is_corroborated = false;
};

[[nodiscard]] Assessment assess(const Device& device, const checks::QuantitySpec& spec,
                                double value, const References& references,
                                const CheckConfig& config);

/// The median of each quantity. Of two middle values it takes the higher, since faults lower rates.
[[nodiscard]] Rates typical_rates(std::span<const Rates> siblings);

/// The baselines that this release's probes can be compared with.
[[nodiscard]] Rates comparable_baselines(const v1::DeviceRecord& record);

/// Adds a passing value. The baseline is the median of the first five, and from then on only rises,
/// so that a gradual decline is caught. A baseline from another probe version starts again.
void update_baseline(v1::Baseline& baseline, double value, std::uint32_t probe_version);

}  // namespace preheat::daemon::health
