/// How this machine reaches the daemons of other nodes. It needs no daemon of its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/fleet/tls_files.h"

namespace preheat::client {

struct Route {
  std::uint16_t port = 0;
  /// The certificates that sign the daemons' own, as PEM. Empty for no TLS.
  std::string tls_authority;
  std::optional<TlsFiles> client_certificate;
  /// False with a client certificate.
  bool uses_munge = true;
  /// Empty for MUNGE's default.
  std::string munge_socket;
};

struct RouteFlags {
  std::optional<std::uint16_t> port;
  std::optional<std::string> tls_authority_file;
  std::optional<std::string> tls_client_certificate_file;
  std::optional<std::string> tls_client_key_file;
};

/// From the flags, or else the environment, or else [fleet] in the configuration file.
[[nodiscard]] Route find_route(const RouteFlags& flags);

/// Throws Fault::bad_input unless it is from 1 to 65535.
[[nodiscard]] std::uint16_t parse_port(std::string_view text);

}  // namespace preheat::client
