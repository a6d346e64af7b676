/// The PEM files of TLS. They are checked here, since gRPC would say only that it failed.
#pragma once

#include <string>

#include "common/file.h"

namespace preheat {

struct TlsFiles {
  std::string certificate;
  std::string key;
  /// By this machine's clock, the certificate has expired or is not valid yet.
  bool is_out_of_date = false;
};

/// Throws Fault::bad_input unless they can be read, are PEM and belong together.
[[nodiscard]] TlsFiles read_tls_files(const fs::path& certificate_file, const fs::path& key_file);
/// The certificates that sign a peer's. Throws Fault::bad_input unless the file holds one.
[[nodiscard]] std::string read_tls_authority(const fs::path& file);

}  // namespace preheat
