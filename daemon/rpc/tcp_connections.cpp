#include "daemon/rpc/tcp_connections.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/fleet/endpoint.h"
#include "daemon/metrics/refusals.h"
#include "daemon/rpc/listener.h"

namespace preheat::daemon {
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

void TcpConnections::hang_up(const Visitor& visitor) {
  // gRPC may close the number, and something else reuse it, at any moment. A copy cannot change.
  const Descriptor copy(fcntl(visitor.socket, F_DUPFD_CLOEXEC, 0));
  if (socket_inode(copy.get()) == visitor.inode) shutdown(copy.get(), SHUT_RDWR);
}

void TcpConnections::admit(int socket) {
  Endpoint near;
  Endpoint far;
  getsockname(socket, near.raw(), &near.size);
  getpeername(socket, far.raw(), &far.size);
  const auto visitors = connections_.lock();
  std::erase_if(*visitors,
                [](const auto& each) { return socket_inode(each.socket) != each.inode; });
  visitors->push_back({socket, socket_inode(socket), far.host(), far.text(), near.target(),
                       after(time_to_authenticate), std::nullopt});

  std::map<std::string_view, std::size_t> strangers_by_host;
  std::size_t strangers = 0;
  for (const auto& each : *visitors) {
    if (each.uid) continue;
    ++strangers_by_host[each.host];
    ++strangers;
  }
  if (strangers <= most_strangers) return;
  const auto oldest_of_most = std::ranges::max_element(
      *visitors, {}, [&](const auto& each) { return each.uid ? 0 : strangers_by_host[each.host]; });
  ++refusals.connections;
  hang_up(*oldest_of_most);
  visitors->erase(oldest_of_most);
}

void TcpConnections::recognize(const std::string& peer, const std::string& target, uid_t uid) {
  const auto address = plain_peer(peer);
  const auto visitors = connections_.lock();
  const auto found = std::find_if(visitors->rbegin(), visitors->rend(), [&](const auto& each) {
    return each.peer == address && each.target == target;
  });
  if (found == visitors->rend()) {
    fail(Fault::denied, "the MUNGE credential was made for another node");
  }
  if (found->uid) return;
  const std::size_t held = std::ranges::count(*visitors, std::optional(uid), &Visitor::uid);
  if (uid != 0 && held >= most_connections_per_user) {
    ++refusals.connections;
    fail(Fault::busy, "uid {} has {} connections already", uid, held);
  }
  if (uid != 0 && visitors->size() > most_connections) {
    ++refusals.connections;
    fail(Fault::busy, "preheatd has {} connections already", most_connections);
  }
  found->uid = uid;
}

Deadline TcpConnections::dismiss_overdue() {
  const auto visitors = connections_.lock();
  const auto now = Clock::now();
  std::erase_if(*visitors, [&](const auto& each) {
    const bool is_overdue = !each.uid && each.due <= now;
    if (is_overdue) hang_up(each);
    return is_overdue;
  });
  const auto next = std::ranges::find_if(*visitors, [](const auto& each) { return !each.uid; });
  return next == visitors->end() ? Deadline::max() : next->due;
}

}  // namespace preheat::daemon
