/// Decides whether a node is drained or resumed. Its only state is Slurm's own drain reasons, so it
/// survives a diskless node's reboot.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "preheat/v1/slurm.pb.h"

namespace preheat::client {

struct NodeState {
  std::string name;
  /// Drained, draining, down or failing.
  bool is_out = false;
  bool is_drained = false;
  std::string reason;
};

/// What `sinfo` is asked for.
constexpr std::string_view node_format = "%N|%T|%E";

/// Each node once, however many partitions it is in.
[[nodiscard]] std::vector<NodeState> parse_nodes(std::string_view sinfo);

/// False for a slow CPU or host link, since other jobs may have caused that.
[[nodiscard]] bool calls_for_drain(const v1::Verdict& verdict, const v1::DrainPolicy& policy);
[[nodiscard]] std::string drain_reason(const v1::Verdict& verdict);

[[nodiscard]] bool was_drained_by_us(const NodeState& node);
/// How many more nodes preheat may drain. Below zero when too many have been.
[[nodiscard]] long room_under_cap(std::span<const NodeState> cluster,
                                  const v1::DrainPolicy& policy);

/// A wrong answer or a hang may be intermittent, so only an operator resumes after those.
[[nodiscard]] bool may_resume(const NodeState& node);
/// Whether every device was measured just now, and passed.
[[nodiscard]] bool proves_health(const v1::Verdict& verdict);

}  // namespace preheat::client
