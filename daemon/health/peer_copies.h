/// Judges the copies between the GPUs of a deep check. These are pure functions.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/health/judge.h"

namespace preheat::daemon::health {

/// A GPU that has just passed its own measurement.
struct PeerGpu {
  Device device;
  v1::Finding pass;
  /// Absent when the driver could not be queried.
  std::optional<internal::GpuCondition> condition;
  /// Of its copies, by the other GPU's UUID.
  std::map<std::string, double> baselines;
  /// The check before this one found a wrong answer too.
  bool was_wrong_before = false;
};

/// A finding for each GPU, in order, to replace its pass. There is at least one attempt. A bad link
/// counts against the end that has more bad links, and against both if they have as many.
[[nodiscard]] std::vector<v1::Finding> judge_peer_copies(std::span<const PeerGpu> gpus,
                                                         std::span<const Attempt> attempts,
                                                         const CheckConfig& config);

/// Whether a deep check's pass shows that an earlier one's fault is cured. A fault in copies takes
/// a pass that copied to each of the node's other GPUs.
[[nodiscard]] bool clears_deep_fault(const v1::Finding& pass, const v1::Finding& fault,
                                     const v1::HealthRecords& records);

/// The baselines of a GPU's copies that this release's probe can be compared with.
[[nodiscard]] std::map<std::string, double> peer_baselines(const v1::DeviceRecord& record);

/// Adds the copies of a pass to the baselines.
void update_peer_baselines(v1::DeviceRecord& record, const v1::Finding& pass);

}  // namespace preheat::daemon::health
