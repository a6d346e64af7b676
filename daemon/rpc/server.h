/// Serves the API, with gRPC's health service and, for operators, reflection, until it is
/// destroyed.
#pragma once

#include <memory>

#include "daemon/node/node.h"
#include "daemon/rpc/listener.h"

namespace preheat::daemon::rpc {

class RpcServer {
 public:
  RpcServer(Node& node, const DaemonSocket& socket);
  /// Gives calls a moment to end, then cancels them and waits for their handlers.
  ~RpcServer();

  /// Accepts no further connection, and waits for the calls on those that it has accepted.
  void finish_calls(Deadline deadline);

  /// How long ago the last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace preheat::daemon::rpc
