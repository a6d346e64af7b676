/// Accepts connections on the daemon's unix socket. gRPC's own listener hides the caller's uid.
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include <functional>
#include <map>
#include <optional>
#include <thread>
#include <vector>

#include "common/file.h"
#include "common/process.h"
#include "daemon/rpc/caller.h"

namespace preheat::daemon::rpc {

/// For listen(2), which takes the kernel's limit if that is lower. SOMAXCONN is 128 in glibc 2.28.
constexpr int listen_backlog = 4096;

/// 0 unless the descriptor is an open socket.
[[nodiscard]] ino_t socket_inode(int descriptor);

/// It outlasts a reload, during which callers wait in its queue. Root has a queue of its own.
class DaemonSocket {
 public:
  /// The caller holds the directory's lock.
  DaemonSocket(const fs::path& run_directory, bool open_to_everyone);

  [[nodiscard]] int descriptor() const { return shared_.descriptor(); }
  /// -1 when the daemon serves only one user.
  [[nodiscard]] int root_descriptor() const { return root_ ? root_->descriptor() : -1; }

 private:
  class Bound {
   public:
    Bound(const sockaddr_un& address, mode_t mode);
    Bound(const Bound&) = delete;
    Bound& operator=(const Bound&) = delete;
    /// Removes it, so that clients fail at once.
    ~Bound();

    [[nodiscard]] int descriptor() const { return socket_.get(); }

   private:
    fs::path path_;
    Descriptor socket_;
  };

  Bound shared_;
  std::optional<Bound> root_;
};

class Listener {
 public:
  /// A user's further connections are closed at once. Root has no limit.
  static constexpr std::size_t max_connections_per_user = 256;
  /// All users together have this many, or a quarter of the daemon's descriptors if that is fewer.
  static constexpr std::size_t max_connections = 4096;

  /// It must return at once, since root's connections come through the same thread.
  using Adopt = std::function<void(Descriptor, Credentials)>;

  Listener(const DaemonSocket& socket, Adopt adopt);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

 private:
  /// The inode tells whether the number still means the same socket.
  struct Connection {
    int descriptor;
    ino_t inode;
  };

  void accept_all();
  void accept_from(const Descriptor& socket);
  bool admit(int descriptor, uid_t uid);

  Adopt adopt_;
  Descriptor socket_;
  Descriptor root_socket_;
  Pipe stop_;
  std::size_t limit_;
  std::map<uid_t, std::vector<Connection>> connections_;
  std::thread thread_;
};

}  // namespace preheat::daemon::rpc
