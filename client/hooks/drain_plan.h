/// Decides whether a node is drained or resumed. Its only state is Slurm's own drain reasons, so it
/// survives a diskless node's reboot.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "client/fleet/node_state.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

/// The drain that a verdict calls for. Absent while draining is off, and without a fault of a cause
/// that the site has chosen.
[[nodiscard]] std::optional<v1::Drain> drain_for(const v1::Verdict& verdict,
                                                 const v1::DrainPolicy& policy);

struct DrainPlan {
  enum class Step {
    drain,
    /// The node is drained by preheat already, for something that needs less or is over.
    replace_reason,
    /// The node is out of service already.
    leave_out,
    /// A drain would kill the jobs that wait for the node to power up.
    wait,
    capped,
  };
  Step step = Step::wait;
  /// For the first two.
  std::string reason;
};

/// `cluster` includes `node`.
[[nodiscard]] DrainPlan plan_drain(const v1::Drain& wanted, const NodeState& node,
                                   std::span<const NodeState> cluster,
                                   const v1::DrainPolicy& policy);

/// How many more nodes preheat may drain. Below zero when too many have been.
[[nodiscard]] long room_under_cap(std::span<const NodeState> cluster,
                                  const v1::DrainPolicy& policy);
/// Whether a drain that went over the cap can be taken back, since nobody has given an order after
/// it.
[[nodiscard]] bool may_step_back(const NodeState& before, const NodeState& now,
                                 const std::string& reason);

/// Whether preheat resumes the node once it is cured.
[[nodiscard]] bool may_resume(const NodeState& node);
/// Whether the node is to be resumed now: every device was just measured, nothing that would drain
/// it is left, and a GPU that was slow has passed a sustained load.
[[nodiscard]] bool should_resume(const NodeState& node, const v1::CheckSlurmNodeResponse& check);

}  // namespace preheat::client
