/// The faults in a verdict from a node of any release.
#pragma once

#include <vector>

#include "preheat/v1/slurm.pb.h"

namespace preheat::client {

/// The most severe first. Release 0.1.0 lists none, so they are derived from its findings, with the
/// time of the check as `first_seen_at`.
[[nodiscard]] std::vector<v1::Fault> confirmed_faults(v1::Verdict verdict);

/// Whether it is such a finding of release 0.1.0, and whether a verdict has one.
[[nodiscard]] bool is_undated(const v1::Finding& finding);
[[nodiscard]] bool has_undated_faults(const v1::Verdict& verdict);

/// Whether the outcome fails a check. It need not be confirmed.
[[nodiscard]] bool is_fault(v1::Outcome outcome);

/// Ranks the next steps. A more drastic one also does the work of a milder one.
[[nodiscard]] int drasticness(const v1::Fault& fault);

/// The drain that was in force when a hook last reported. Null when there is none.
[[nodiscard]] const v1::Drain* open_drain(const v1::DrainHistory& history);

/// Whether a passing check is not enough to resume a node that was drained for this fault.
[[nodiscard]] inline bool needs_operator(const v1::Fault& fault) {
  return fault.resume_by_hand() || fault.repeated();
}

}  // namespace preheat::client
