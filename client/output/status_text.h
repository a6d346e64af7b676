/// A node's status, for people.
#pragma once

#include <string>

#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

[[nodiscard]] std::string render_status(const v1::NodeStatus& node);

}  // namespace preheat::client
