/// From the attempts to measure a device to a finding, and from findings to a verdict.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/health/expectation.h"

namespace preheat::daemon {

/// How one child's run on one device ended.
struct Attempt {
  enum class End {
    measured,
    wrong_answer,
    /// The device was given work and fell silent.
    stalled,
    /// The runtime reported an error while kernels ran.
    device_error,
    /// The driver no longer has the device.
    lost,
    busy,
    /// For any reason that may be ours or the host's.
    failed,
  };
  End end = End::failed;
  /// What happened, unless it was measured.
  std::string detail;
  internal::Measurement measurement;
  /// With the throttles that were seen under load. Absent when the driver could not be asked.
  std::optional<internal::GpuCondition> condition;
};

struct Evidence {
  Subject subject;
  /// At least one, in order.
  std::vector<Attempt> attempts;
  Rates siblings;
  Rates baseline;
  /// Another GPU of this kind has just run the same code to its end.
  bool sibling_succeeded = false;
  /// The check before this one found a wrong answer too.
  bool was_wrong_before = false;
};

/// The best of each quantity, since noise only slows.
[[nodiscard]] Rates best_rates(std::span<const Attempt> attempts);

/// One attempt can pass a device, but it takes two to convict it.
[[nodiscard]] v1::Finding judge(const Evidence& evidence, const CheckConfig& config);

/// Whether a second attempt could change or confirm the finding on a first.
[[nodiscard]] bool deserves_second_attempt(const v1::Finding& finding, const Attempt& first);

/// Passes only when there are findings and each one does.
[[nodiscard]] v1::Verdict conclude(std::vector<v1::Finding> findings);

}  // namespace preheat::daemon
