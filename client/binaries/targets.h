/// The kinds of GPU to judge binaries for.
#pragma once

#include <span>

#include "client/binaries/fit.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

/// From this node's daemon. If none responds, only the GPUs and their problems are filled in, by
/// a child under a deadline.
[[nodiscard]] v1::NodeStatus describe_this_node();

/// One for each architecture, with the oldest driver that any of those GPUs has.
[[nodiscard]] std::vector<Target> targets_among(std::span<const v1::NodeStatus> nodes);

}  // namespace preheat::client
