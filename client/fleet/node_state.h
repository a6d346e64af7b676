/// A node's state in Slurm, with all its flags, and preheat's drain reasons in it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "preheat/v1/slurm.pb.h"

namespace preheat::client {

/// Nodes of release 0.1.0 count and act on the same two prefixes.
constexpr std::string_view resumable_prefix = "preheat: ";
constexpr std::string_view by_hand_prefix = "preheat (resume by hand): ";

struct NodeState {
  std::string name;
  /// The base state and every flag, such as "idle+drain+reboot_requested". Slurm's shorter forms
  /// show only one of them.
  std::string state;
  /// Empty when there is none.
  std::string reason;
  std::optional<google::protobuf::Timestamp> reason_at;

  [[nodiscard]] bool has(std::string_view base_or_flag) const;
  /// Slurm starts no job on it until somebody changes its state.
  [[nodiscard]] bool is_out() const;
  /// A reboot or a change of power is pending or under way.
  [[nodiscard]] bool is_in_transition() const;
};

/// The `sinfo` command whose output parse_node_states() reads.
[[nodiscard]] std::vector<std::string> node_state_query();
/// Each node once, however many partitions it is in.
[[nodiscard]] std::vector<NodeState> parse_node_states(std::string_view sinfo);

/// Absent unless the node is out of service with a reason of preheat's.
[[nodiscard]] std::optional<v1::Drain> own_drain(const NodeState& node);
/// Whether clearing the drain flag is all that it takes to return the node to service, and cancels
/// nothing that an administrator has ordered.
[[nodiscard]] bool is_only_drained(const NodeState& node);

}  // namespace preheat::client
