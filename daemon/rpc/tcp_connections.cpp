#include "daemon/rpc/tcp_connections.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/fleet/endpoint.h"
#include "daemon/metrics/refusals.h"
#include "daemon/rpc/listener.h"

namespace preheat::daemon::rpc {
namespace {

/// gRPC writes "ipv4:10.0.0.7:40000" and "ipv6:%5Bfd00::7%5D:40000".
std::string plain_peer(const std::string& peer) {
  auto text = peer.substr(peer.find(':') + 1);
  for (const auto& [code, letter] : {std::pair("%5B", "["), {"%5D", "]"}, {"%25", "%"}}) {
    if (const auto at = text.find(code); at != std::string::npos) text.replace(at, 3, letter);
  }
  return text;
}

}  // namespace

void TcpConnections::disconnect(const Connection& connection) {
  // gRPC may close the number, and something else reuse it, at any moment. A copy cannot change.
  const Descriptor copy(fcntl(connection.socket, F_DUPFD_CLOEXEC, 0));
  if (socket_inode(copy.get()) == connection.inode) shutdown(copy.get(), SHUT_RDWR);
}

void TcpConnections::admit(int socket) {
  Endpoint local;
  Endpoint remote;
  getsockname(socket, local.raw(), &local.size);
  getpeername(socket, remote.raw(), &remote.size);
  const auto connections = connections_.lock();
  std::erase_if(*connections,
                [](const auto& each) { return socket_inode(each.socket) != each.inode; });
  connections->push_back({socket, socket_inode(socket), remote.host(), remote.text(),
                          local.target(), after(time_to_authenticate), std::nullopt});

  std::map<std::string_view, std::size_t> unauthenticated_by_host;
  std::size_t unauthenticated = 0;
  for (const auto& each : *connections) {
    if (each.uid) continue;
    ++unauthenticated_by_host[each.host];
    ++unauthenticated;
  }
  if (unauthenticated <= max_unauthenticated) return;
  const auto oldest_of_busiest_host = std::ranges::max_element(
      *connections, {},
      [&](const auto& each) { return each.uid ? 0 : unauthenticated_by_host[each.host]; });
  ++refusals.connections;
  disconnect(*oldest_of_busiest_host);
  connections->erase(oldest_of_busiest_host);
}

void TcpConnections::authenticate(const std::string& peer, const std::optional<std::string>& target,
                                  uid_t uid) {
  const auto address = plain_peer(peer);
  const auto connections = connections_.lock();
  const auto found = std::find_if(
      connections->rbegin(), connections->rend(),
      [&](const auto& each) { return each.peer == address && (!target || each.target == target); });
  if (found == connections->rend()) {
    if (!target) fail(Fault::unavailable, "the connection took too long to authenticate");
    fail(Fault::denied, "the MUNGE credential was made for another node");
  }
  if (found->uid) return;
  const std::size_t held = std::ranges::count(*connections, std::optional(uid), &Connection::uid);
  if (uid != 0 && held >= max_connections_per_user) {
    ++refusals.connections;
    fail(Fault::busy, "uid {} has {} connections already", uid, held);
  }
  if (uid != 0 && connections->size() > max_connections) {
    ++refusals.connections;
    fail(Fault::busy, "preheatd has {} connections already", max_connections);
  }
  found->uid = uid;
}

Deadline TcpConnections::close_overdue() {
  const auto connections = connections_.lock();
  const auto now = Clock::now();
  std::erase_if(*connections, [&](const auto& each) {
    const bool is_overdue = !each.uid && each.expires_at <= now;
    if (is_overdue) disconnect(each);
    return is_overdue;
  });
  const auto next = std::ranges::find_if(*connections, [](const auto& each) { return !each.uid; });
  return next == connections->end() ? Deadline::max() : next->expires_at;
}

}  // namespace preheat::daemon::rpc
