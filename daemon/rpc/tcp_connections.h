/// The open TCP connections, and the limits that keep unauthenticated peers from exhausting them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "common/guarded.h"

namespace preheat::daemon::rpc {

/// A connection is unauthenticated until a call on it has a valid credential. gRPC owns the sockets
/// and does not say when it closes one. Thread-safe.
class TcpConnections {
 public:
  /// Beyond this, the address with the most such connections loses its oldest.
  static constexpr std::size_t max_unauthenticated = 256;
  static constexpr std::chrono::seconds time_to_authenticate{10};
  /// Root has no limit.
  static constexpr std::size_t max_connections_per_user = 128;
  static constexpr std::size_t max_connections = 1024;

  void admit(int socket);
  /// Throws unless `peer`, as gRPC spells it, is connected, and the user is within the limits. The
  /// `target` of a MUNGE credential must be what it is connected to.
  void authenticate(const std::string& peer, const std::optional<std::string>& target, uid_t uid);
  /// Closes the connections that did not authenticate in time. Returns when the next one expires.
  [[nodiscard]] Deadline close_overdue();

 private:
  struct Connection {
    int socket;
    /// Tells whether the number still means the same socket.
    ino_t inode;
    std::string host;
    std::string peer;
    std::string target;
    Deadline expires_at;
    std::optional<uid_t> uid;
  };

  static void disconnect(const Connection& connection);

  /// Oldest first.
  Guarded<std::vector<Connection>> connections_;
};

}  // namespace preheat::daemon::rpc
