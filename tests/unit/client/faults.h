/// Made-up faults and Slurm states.
#pragma once

#include "client/fleet/node_state.h"

namespace preheat::client {

inline NodeState node_in(const std::string& state, const std::string& reason = "") {
  return {"n1", state, reason, std::nullopt};
}

/// In a finding of its own, with the outcome and blame that the daemon gives that cause.
inline v1::Fault& add_fault(v1::Verdict& verdict, v1::Fault::Cause cause,
                            v1::Fault::NextStep step = v1::Fault::WAIT) {
  auto& finding = *verdict.add_findings();
  finding.set_outcome(v1::FAULTY);
  finding.set_blame(v1::HARDWARE);
  if (cause == v1::Fault::PORT) {
    finding.set_blame(v1::SHARED_RESOURCE);
    finding.mutable_component()->set_kind(v1::Component::PORT);
  } else if (cause == v1::Fault::LEFTOVER_PROCESS) {
    finding.set_outcome(v1::BUSY);
    finding.clear_blame();
  }
  auto& fault = *finding.add_faults();
  fault.set_cause(cause);
  fault.set_reason("broken");
  fault.set_next_step(step);
  return fault;
}

}  // namespace preheat::client
