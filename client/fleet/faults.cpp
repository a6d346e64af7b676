#include "client/fleet/faults.h"

#include <array>

#include "common/checks/findings.h"
#include "common/checks/summary.h"

namespace preheat::client {
namespace {

v1::Fault fault_from_outcome(const v1::Finding& finding) {
  v1::Fault fault;
  const auto set = [&](v1::Fault::Cause cause, v1::Fault::NextStep step, bool by_hand) {
    fault.set_cause(cause);
    fault.set_next_step(step);
    fault.set_resume_by_hand(by_hand);
  };
  switch (finding.outcome()) {
    case v1::SLOW: set(v1::Fault::GPU_SLOW, v1::Fault::WAIT, false); break;
    case v1::MISSING: set(v1::Fault::GPU_LOST, v1::Fault::REBOOT, false); break;
    case v1::HUNG: set(v1::Fault::GPU_HANG, v1::Fault::RESET_GPU, true); break;
    case v1::WRONG_ANSWER: set(v1::Fault::GPU_WRONG_ANSWER, v1::Fault::SERVICE, true); break;
    default: set(v1::Fault::GPU_ERROR, v1::Fault::SERVICE, true);
  }
  fault.set_device(finding.device());
  fault.set_reason(finding.reason());
  if (finding.has_found_at()) *fault.mutable_first_seen_at() = finding.found_at();
  return fault;
}

}  // namespace

std::vector<v1::Fault> confirmed_faults(v1::Verdict verdict) {
  for (auto& finding : *verdict.mutable_findings()) {
    if (!is_undated(finding)) continue;
    finding.mutable_faults()->Add(fault_from_outcome(finding));
  }
  return checks::faults_of(verdict);
}

bool is_undated(const v1::Finding& finding) {
  return finding.blame() == v1::HARDWARE && finding.faults().empty();
}

bool has_undated_faults(const v1::Verdict& verdict) {
  return std::ranges::any_of(verdict.findings(), is_undated);
}

bool is_fault(v1::Outcome outcome) {
  v1::Verdict verdict;
  verdict.set_outcome(outcome);
  return verdict_exit_status(verdict) == ExitStatus::finding;
}

const v1::Drain* open_drain(const v1::DrainHistory& history) {
  const auto& drains = history.drains();
  return drains.empty() || drains[0].has_ended_at() ? nullptr : &drains[0];
}

int drasticness(const v1::Fault& fault) {
  constexpr std::array steps{v1::Fault::SERVICE, v1::Fault::REBOOT, v1::Fault::RESET_GPU,
                             v1::Fault::END_PROCESS};
  return static_cast<int>(steps.end() - std::ranges::find(steps, fault.next_step()));
}

}  // namespace preheat::client
