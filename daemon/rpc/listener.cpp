#include "daemon/rpc/listener.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/error.h"
#include "common/root_socket.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon::rpc {
namespace {

Descriptor copy_of(int socket) {
  Descriptor copy(fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (socket >= 0 && !copy) fail_errno("cannot use the daemon's socket");
  return copy;
}

std::size_t connection_limit() {
  rlimit limit{.rlim_cur = RLIM_INFINITY};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::min<rlim_t>(Listener::max_connections, limit.rlim_cur / 4);
}

}  // namespace

ino_t socket_inode(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 && S_ISSOCK(facts.st_mode) ? facts.st_ino : 0;
}

DaemonSocket::Bound::Bound(const sockaddr_un& address, mode_t mode)
    : path_(address.sun_path),
      socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  unlink(path_.c_str());  // A killed daemon leaves its socket behind.
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path_.c_str(), mode) != 0 || listen(socket_.get(), listen_backlog) != 0) {
    fail_errno("cannot listen on {}", path_.string());
  }
}

DaemonSocket::Bound::~Bound() { unlink(path_.c_str()); }

DaemonSocket::DaemonSocket(const fs::path& run_directory, bool open_to_everyone)
    : shared_(socket_address(run_directory), open_to_everyone ? 0666 : 0600) {
  if (open_to_everyone) root_.emplace(root_socket_address(run_directory), 0600);
}

Listener::Listener(const DaemonSocket& socket, Adopt adopt)
    : adopt_(std::move(adopt)),
      socket_(copy_of(socket.descriptor())),
      root_socket_(copy_of(socket.root_descriptor())),
      stop_(make_pipe()),
      limit_(connection_limit()),
      thread_([this] { accept_all(); }) {}

Listener::~Listener() {
  stop_.writer = {};
  thread_.join();
}

void Listener::accept_all() {
  std::array<pollfd, 3> watched{{{stop_.reader.get(), POLLIN, 0},
                                 {root_socket_.get(), POLLIN, 0},
                                 {socket_.get(), POLLIN, 0}}};
  while (poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
    if (watched[1].revents != 0) accept_from(root_socket_);
    if (watched[2].revents != 0) accept_from(socket_);
  }
}

void Listener::accept_from(const Descriptor& socket) {
  Descriptor accepted(accept4(socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!accepted) {
    // Out of descriptors, the socket stays ready, and we would spin.
    if (errno != EAGAIN) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return;
  }
  auto credentials = credentials_of_socket(accepted.get());
  if (credentials && admit(accepted.get(), credentials->uid)) {
    adopt_(std::move(accepted), *std::move(credentials));
  } else {
    ++refusals.connections;
  }
}

bool Listener::admit(int descriptor, uid_t uid) {
  if (uid == 0) return true;
  const auto count_open = [](std::vector<Connection>& connections) {
    std::erase_if(connections, [](const Connection& connection) {
      return socket_inode(connection.descriptor) != connection.inode;
    });
    return connections.size();
  };
  std::size_t total = 0;
  for (const auto& [user, connections] : connections_) total += connections.size();
  if (total >= limit_) {
    total = 0;
    for (auto& [user, connections] : connections_) total += count_open(connections);
    std::erase_if(connections_, [](const auto& user) { return user.second.empty(); });
  }
  if (total >= limit_ || count_open(connections_[uid]) >= max_connections_per_user) return false;
  connections_[uid].push_back({descriptor, socket_inode(descriptor)});
  return true;
}

}  // namespace preheat::daemon::rpc
