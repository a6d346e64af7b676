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

/// A line for each distinct reason.
[[nodiscard]] std::string render_unanswered(const std::vector<v1::Unanswered>& unanswered);

/// "gpu[01-08] (8 nodes)", or "gpu01".
[[nodiscard]] std::string describe_nodes(const std::vector<std::string>& nodes);

}  // namespace preheat::client
