/// Holds each node's rates against the other nodes, the reference nodes or a saved result, and
/// gives the outcomes.
#pragma once

#include <optional>
#include <span>

#include "client/accept/node_record.h"
#include "common/error.h"

namespace preheat::client {

struct Criteria {
  double tolerance = 0.1;
  std::optional<Acceptance> saved;
};

/// Hardware, part, name and setting. Only rates of one kind are compared.
using RateKind = std::tuple<std::string, int, std::string, std::string>;
[[nodiscard]] RateKind kind_of_rate(const Acceptance::Node& node, const Acceptance::Rate& rate);

/// The nodes and references of a saved result that others can be held against.
[[nodiscard]] std::vector<const Acceptance::Node*> sound_nodes(const Acceptance& saved);

/// Refuses a run whose reference nodes or saved result can serve none of the nodes that responded.
void require_usable_basis(std::span<const NodeRecord> records, const Criteria& criteria);

/// A rate's reference is the median of its kind: on the reference nodes, or else in the saved
/// result, or else on all nodes if there are two or more. A joint rate has only the saved result.
void set_floors(std::span<NodeRecord> records, const Criteria& criteria);

[[nodiscard]] inline bool falls_short(const Acceptance::Rate& rate) {
  return rate.value() < rate.floor();
}

/// Whether a rate of the part is below its floor.
[[nodiscard]] bool has_shortfall(const NodeRecord& record, Acceptance::Part part);

/// Rejects the node for each device whose own rate was below its floor in two measurements.
void reject_shortfalls(NodeRecord& record);

/// What a node is rejected for when its links or its all-reduce are slow.
constexpr const char* network_subject = "network";

/// "the other nodes".
[[nodiscard]] std::string describe_basis(Acceptance::Basis basis);

/// Sets the floors, and gives a result that has only the nodes and the references.
[[nodiscard]] Acceptance conclude(std::span<NodeRecord> records, const Criteria& criteria);

/// A rejected node is a finding, even when others are incomplete.
[[nodiscard]] ExitStatus exit_status_of(const Acceptance& acceptance);

}  // namespace preheat::client
