/// The open TCP connections, and the limits that keep strangers from holding on to the daemon.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "common/guarded.h"

namespace preheat::daemon {

/// A connection is a stranger's until a call on it has been authenticated. gRPC owns the sockets
/// and does not say when it closes one. Safe from any thread.
class TcpConnections {
 public:
  /// For one more, the oldest of the address that has the most is closed.
  static constexpr std::size_t most_strangers = 256;
  static constexpr std::chrono::seconds time_to_authenticate{10};
  /// Root has no limit.
  static constexpr std::size_t most_connections_per_user = 128;
  static constexpr std::size_t most_connections = 1024;

  void admit(int socket);
  /// Throws unless `peer`, as gRPC spells it, is connected to `target`, and the user has room.
  void recognize(const std::string& peer, const std::string& target, uid_t uid);
  /// Closes the strangers' connections whose time is up, and says when the next one's will be.
  [[nodiscard]] Deadline dismiss_overdue();

 private:
  struct Visitor {
    int socket;
    /// Tells whether the number still means the same socket.
    ino_t inode;
    std::string host;
    std::string peer;
    std::string target;
    Deadline due;
    std::optional<uid_t> uid;
  };

  static void hang_up(const Visitor& visitor);

  /// Oldest first.
  Guarded<std::vector<Visitor>> connections_;
};

}  // namespace preheat::daemon
