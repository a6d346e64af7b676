/// A gRPC server for one connection to the unix socket.
///
/// gRPC has no stable way to tell a handler on which connection its call arrived. With a server for
/// each connection, every call on it is from the process that the kernel named at accept(2). A
/// server for each user would not do, since a job belongs to the process that started it.
#pragma once

#include <memory>

#include "daemon/node/node.h"
#include "daemon/rpc/call_guard.h"
#include "daemon/rpc/server_limits.h"

namespace preheat::daemon::rpc {

class ConnectionServer {
 public:
  /// Starts without a connection. `limits` is null for callers who are trusted.
  ConnectionServer(Node& node, Traffic& traffic, ServerLimits* limits);
  /// Gives calls a moment to end, then cancels them and waits for their handlers.
  ~ConnectionServer();

  /// Call it once.
  void serve(Descriptor connection, Credentials caller);

  [[nodiscard]] bool is_connected() const;
  /// How long ago the connection arrived or its last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const;

 private:
  /// Written before gRPC has the connection, and so before any call.
  Guarded<std::optional<Credentials>> caller_;
  /// gRPC owns the socket. The inode tells whether the number still means the same one.
  int socket_ = -1;
  ino_t inode_ = 0;
  Clock::time_point connected_at_;
  CallGuard guard_;
  std::shared_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace preheat::daemon::rpc
