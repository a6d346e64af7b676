/// The handlers of NodeService, which node_service.proto documents.
#pragma once

#include <memory>

#include "daemon/node/node.h"
#include "daemon/rpc/call_guard.h"

namespace grpc {
class Service;
}

namespace preheat::daemon::rpc {

[[nodiscard]] std::shared_ptr<grpc::Service> make_node_service(Node& node, CallGuard& guard);

}  // namespace preheat::daemon::rpc
