/// What a finding is about: a GPU, the CPU, a link or a port. And the faults that it confirms.
#pragma once

#include <algorithm>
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

/// Every finding's faults, with those of the verdict's own reason first and then by blame.
[[nodiscard]] inline std::vector<v1::Fault> faults_of(const v1::Verdict& verdict) {
  std::vector<const v1::Finding*> findings;
  for (const auto& finding : verdict.findings()) findings.push_back(&finding);
  std::ranges::stable_sort(findings, std::greater(), [&](const v1::Finding* finding) {
    return std::pair(finding->blame(), finding->outcome() == verdict.outcome());
  });
  std::vector<v1::Fault> faults;
  for (const auto* finding : findings) {
    faults.insert(faults.end(), finding->faults().begin(), finding->faults().end());
  }
  return faults;
}

[[nodiscard]] inline std::string describe(v1::Fault::NextStep step) {
  switch (step) {
    case v1::Fault::WAIT: return "wait";
    case v1::Fault::RESET_GPU: return "reset the GPU";
    case v1::Fault::REBOOT: return "reboot";
    case v1::Fault::SERVICE: return "service";
    case v1::Fault::END_PROCESS: return "end the process";
    default: return "unknown";
  }
}

}  // namespace preheat::checks
