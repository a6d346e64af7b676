/// The certificate and key with which the daemon serves TLS.
#pragma once

#include <string>

#include "common/file.h"

namespace preheat::daemon::rpc {

struct TlsFiles {
  std::string certificate;
  std::string key;
};

/// Throws Fault::bad_input unless they are PEM and belong together. gRPC would say only that it
/// could not start.
[[nodiscard]] TlsFiles read_tls_files(const fs::path& certificate_file, const fs::path& key_file);

}  // namespace preheat::daemon::rpc
