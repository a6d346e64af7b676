/// The outcome of an acceptance run, for people.
#pragma once

#include "client/accept/node_record.h"

namespace preheat::client {

/// "2 accepted, 1 rejected, 1 incomplete".
[[nodiscard]] std::string count_outcomes(const Acceptance& acceptance);

/// What the operator reads about a node, a line each: why it was rejected, or what is missing and
/// how to run it. None for an accepted node.
[[nodiscard]] std::vector<std::string> explain_outcome(const Acceptance::Node& node);

/// For the start of a run: a line for each reason to skip a part, with its nodes and its remedy.
[[nodiscard]] std::vector<std::string> foresee_gaps(std::span<const NodeRecord> records);

/// Runs the incomplete nodes again, with accepted ones as references. Empty when there are none.
[[nodiscard]] std::string command_for_incomplete(const Acceptance& acceptance);

/// Nodes with the same outcome and reasons share an entry, and the rejected come first.
[[nodiscard]] std::string render_acceptance(const Acceptance& acceptance);

}  // namespace preheat::client
