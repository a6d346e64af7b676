/// Measures a check's devices in parallel, repeats the doubtful ones, and records the findings.
#pragma once

#include <span>
#include <vector>

#include "common/guarded.h"
#include "daemon/config/config.h"
#include "daemon/health/check_order.h"
#include "daemon/health/occupancy.h"
#include "daemon/health/reading.h"
#include "daemon/health/records.h"

namespace preheat::daemon::health {

struct MeasuredDevices {
  /// One for each device, in order. A reusable pass takes the place of a measurement.
  std::vector<v1::Finding> findings;
  /// The driver no longer has one of the GPUs, so the inventory is out of date.
  bool lost_a_gpu = false;
};

[[nodiscard]] bool can_reuse_all(const CheckOrder& order, std::span<const Device> devices,
                                 const Config& config, const Guarded<Records>& records);

/// `reading` was taken for this check. It may be empty.
[[nodiscard]] MeasuredDevices measure_devices(const CheckOrder& order,
                                              std::span<const Device> devices,
                                              const Reading& reading, const Config& config,
                                              Occupancy& occupancy, Guarded<Records>& records,
                                              Deadline deadline);

/// For when the GPUs cannot even be listed, as after an update of the driver's libraries alone.
/// Returns `failure`, or an UNUSABLE finding if the runtime cannot start either.
[[nodiscard]] v1::Finding try_to_start(v1::Finding failure, const CheckOrder& order,
                                       const Config& config, Occupancy& occupancy,
                                       const Guarded<Records>& records, Deadline deadline);

}  // namespace preheat::daemon::health
