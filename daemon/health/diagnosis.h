/// Decides whether the node was at fault for a job. These are pure functions.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/messages.h"
#include "daemon/health/device.h"

namespace preheat::daemon::health {

/// Something that a source saw happen.
struct Incident {
  google::protobuf::Timestamp at;
  /// One line that names the device. It holds no text from any user.
  std::string text;
  /// Unspecified when it proves nothing.
  v1::Diagnosis::Culprit culprit = v1::Diagnosis::CULPRIT_UNSPECIFIED;
};

/// A job's time on its GPUs.
struct JobPeriod {
  std::vector<Device> gpus;
  google::protobuf::Timestamp started_at;
  google::protobuf::Timestamp finished_at;

  [[nodiscard]] bool includes(const google::protobuf::Timestamp& time) const {
    return unix_seconds(started_at) <= unix_seconds(time) &&
           unix_seconds(time) <= unix_seconds(finished_at);
  }
};

/// `findings` are the node's latest. A fault outranks an application's error, which it can cause.
[[nodiscard]] v1::Diagnosis diagnose(const JobPeriod& job, std::vector<Incident> incidents,
                                     std::span<const v1::Finding> findings);

/// The first of the job's GPUs on which there has been no conclusive finding since its end, or
/// null.
[[nodiscard]] const Device* first_unchecked(const JobPeriod& job,
                                            std::span<const v1::Finding> findings);

}  // namespace preheat::daemon::health
