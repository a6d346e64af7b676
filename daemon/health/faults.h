/// The life of a fault: since when it has lasted, and whether the node has failed before. These are
/// pure functions.
#pragma once

#include <chrono>
#include <span>

#include "common/units.h"
#include "preheat/v1/health_records.pb.h"

namespace preheat::daemon::health {

/// A node that fails again so soon after it recovered needs service.
constexpr std::chrono::days repeat_period{7};

/// Adds a fault with the finding's device and reason.
v1::Fault& add_fault(v1::Finding& finding, v1::Fault::Cause cause, v1::Fault::NextStep step);

/// Gives a finding that blames the hardware the fault that its outcome implies, unless it has one.
void add_implied_fault(v1::Finding& finding);

struct HistoryUpdate {
  google::protobuf::Timestamp now;
  /// A device has just been measured, and passed.
  bool has_passed = false;
  /// `repeat_period`, and more if the clock has jumped.
  Seconds period = repeat_period;
  /// GPUs are missing until their driver is loaded, which is no failure.
  bool is_booting = false;
};

/// Opens and closes faults, given the latest finding on everything that the node has.
void update_history(v1::FaultHistory& history, std::span<const v1::Finding> latest,
                    const HistoryUpdate& update);

/// Fills in what the history and the inventory know of a finding's faults.
void complete_faults(v1::Finding& finding, const v1::FaultHistory& history,
                     std::span<const v1::Gpu> gpus);

}  // namespace preheat::daemon::health
