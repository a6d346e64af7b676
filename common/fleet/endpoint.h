/// The addresses of TCP sockets, spelled alike by the client and the daemon.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/deadline.h"

namespace preheat {

constexpr std::uint16_t default_fleet_port = 9747;

struct Endpoint {
  sockaddr_storage address{};
  socklen_t size = sizeof address;

  [[nodiscard]] sockaddr* raw() { return reinterpret_cast<sockaddr*>(&address); }
  [[nodiscard]] const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&address); }

  /// "10.0.0.7" or "[fd00::7]". An IPv4 address that is mapped into IPv6 is spelled as IPv4.
  [[nodiscard]] std::string host() const;
  /// "10.0.0.7:9747".
  [[nodiscard]] std::string text() const;
  /// How a MUNGE credential names the daemon at this address. Every machine has a loopback address,
  /// so with one of those it includes this machine's name.
  [[nodiscard]] std::string target() const;
};

/// None when the name is unknown. Throws when the name service fails or the deadline passes.
[[nodiscard]] std::vector<Endpoint> resolve(const std::string& host, std::uint16_t port,
                                            Deadline deadline);

}  // namespace preheat
