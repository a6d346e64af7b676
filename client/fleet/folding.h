/// Groups many nodes' responses as text: equal ones together, and the unusual ones first.
#pragma once

#include <string>
#include <vector>

#include "preheat/v1/fleet.pb.h"

namespace preheat::client {

struct NodeText {
  std::string node;
  /// Lines that do not name the node.
  std::string text;
  /// More severe ones come first, however many nodes share them.
  int severity = 0;
};

/// Each distinct text under its host list: the most severe first, then the rarest.
[[nodiscard]] std::string render_folded(const std::vector<NodeText>& texts);

/// Whether the node is silent, as opposed to one that refused the request or failed at it.
[[nodiscard]] bool is_silent(const v1::Unanswered& node);

/// For a line of totals: how many are "without a response", "refused the request" and so on.
[[nodiscard]] std::vector<std::pair<std::size_t, std::string_view>> count_unanswered(
    const google::protobuf::RepeatedPtrField<v1::Unanswered>& unanswered);

/// A line for each distinct reason.
[[nodiscard]] std::string render_unanswered(const std::vector<v1::Unanswered>& unanswered);

/// "gpu[01-08] (8 nodes)", or "gpu01".
[[nodiscard]] std::string describe_nodes(const std::vector<std::string>& nodes);

}  // namespace preheat::client
