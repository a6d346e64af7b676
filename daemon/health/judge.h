/// Turns the attempts to measure one device into a finding. These are pure functions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/health/expectation.h"
#include "daemon/health/software.h"

namespace preheat::daemon::health {

/// One run of `preheat-bench check` on one device. A check makes one or two.
struct Attempt {
  enum class End {
    measured,
    wrong_answer,
    /// The device was given work and stopped responding.
    stalled,
    /// The runtime reported an error while kernels ran.
    device_error,
    /// The runtime reported an error as it started, or as it made a context.
    no_runtime,
    /// The driver no longer has the device.
    lost,
    busy,
    /// For a reason that may lie in preheat or the host.
    failed,
  };
  End end = End::failed;
  /// What happened, unless it was measured.
  std::string detail;
  internal::Measurement measurement;
  /// With the throttles that were seen under load. Absent when the driver could not be queried.
  std::optional<internal::GpuCondition> condition;
};

struct Evidence {
  Device device;
  /// At least one, in order.
  std::vector<Attempt> attempts;
  Rates siblings;
  Rates baseline;
  /// Another GPU of this kind has just completed the same kernels.
  bool sibling_succeeded = false;
  /// The check before this one found a wrong answer too.
  bool was_wrong_before = false;
  /// Its record of its last pass, and the widest PCIe link that it has passed with.
  std::uint64_t passed_setup = 0;
  std::string passed_driver;
  std::uint32_t passed_link_lanes = 0;
  Software software;

  /// Then no failure is a bug in this build, or a mistake in this configuration.
  [[nodiscard]] bool has_passed_this_setup() const {
    return passed_setup != 0 && passed_setup == software.setup;
  }
};

/// The highest value of each quantity, since noise only lowers rates.
[[nodiscard]] Rates best_rates(std::span<const Attempt> attempts);

/// One attempt can pass a device, but it takes two to blame the hardware.
[[nodiscard]] v1::Finding judge(const Evidence& evidence, const CheckConfig& config);

/// Whether a second attempt could change or confirm the finding from the first.
[[nodiscard]] bool needs_second_attempt(const v1::Finding& finding, const Attempt& first);

}  // namespace preheat::daemon::health
