/// What an operator should do next about an unhealthy node.
#pragma once

#include <string>

#include "client/fleet/node_state.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

struct Advice {
  std::string text;
  /// For a shell. Empty when there is only waiting to do.
  std::string command;
};

struct NodeHealth {
  /// As in the host list, so possibly with a port.
  std::string name;
  /// Null when the node did not respond, or responded with an error.
  const v1::NodeStatus* status = nullptr;
  /// Its state is empty when Slurm does not know the node, or could not be asked.
  NodeState slurm;
  /// The operator is on that node.
  bool is_local = false;
};

[[nodiscard]] Advice advise(const NodeHealth& node);

}  // namespace preheat::client
