/// Serves part of the API over TCP, to callers with a MUNGE credential or a client certificate.
#pragma once

#include <memory>

#include "daemon/node/node.h"

namespace preheat::daemon::rpc {

/// It has threads, memory and limits of its own, so nothing that comes over the network delays a
/// call on the unix socket, where the prolog's arrive.
class FleetServer {
 public:
  /// Throws when the address is taken or the TLS files are unusable.
  explicit FleetServer(Node& node);
  ~FleetServer();

  /// How long ago the last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace preheat::daemon::rpc
