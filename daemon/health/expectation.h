/// How fast a device must be: by its own peak, its siblings, its history and the site's word.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "daemon/health/lineup.h"
#include "preheat/internal/check.pb.h"
#include "preheat/v1/health_records.pb.h"

namespace preheat::daemon {

using Quantity = v1::Figure::Quantity;
using Rates = std::map<Quantity, double>;

[[nodiscard]] constexpr bool is_link(Quantity quantity) {
  return quantity == v1::Figure::HOST_TO_DEVICE || quantity == v1::Figure::DEVICE_TO_HOST;
}

/// What a device is compared with.
struct Yardsticks {
  /// Absent when the driver could not be asked.
  std::optional<internal::GpuCondition> condition;
  Rates siblings;
  Rates baseline;
};

struct Assessment {
  /// With the highest of the floors that apply.
  v1::Figure figure;
  bool is_slow = false;
  /// The slowness rests on more than our own idea of how close to its peak such a device gets.
  bool is_corroborated = false;
};

[[nodiscard]] Assessment assess(const Subject& subject, Quantity quantity, double value,
                                const Yardsticks& yardsticks, const CheckConfig& config);

/// The median of each quantity. Of two middle values it takes the faster, since faults only slow.
[[nodiscard]] Rates typical_rates(std::span<const Rates> siblings);

/// Takes in a passing value. The baseline is the median of the first few, and from then on only
/// rises: one that followed the device down would call any gradual decline normal.
void learn(v1::Baseline& baseline, double value);

}  // namespace preheat::daemon
