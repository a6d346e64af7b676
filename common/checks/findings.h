/// What a finding is about: a GPU, the CPU, a link or a port.
#pragma once

#include <string>
#include <vector>

#include "common/text.h"
#include "preheat/v1/health.pb.h"

namespace preheat::checks {

/// The id of a link or port, the UUID of a GPU, or else the name in lower case, such as "cpu". It
/// is the `device` label of the finding's metrics.
[[nodiscard]] inline std::string key_of(const v1::Finding& finding) {
  if (finding.has_component()) return finding.component().id();
  return finding.uuid().empty() ? lower_case(finding.device()) : finding.uuid();
}

/// The UUIDs of the GPUs that a finding affects. Empty when it is about the whole node.
[[nodiscard]] inline std::vector<std::string> affected_gpus(const v1::Finding& finding) {
  if (!finding.uuid().empty()) return {finding.uuid()};
  const auto& uuids = finding.component().gpu_uuids();
  return {uuids.begin(), uuids.end()};
}

}  // namespace preheat::checks
