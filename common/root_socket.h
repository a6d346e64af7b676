/// A socket for root alone. Any user can fill the queue of the public socket, which would
/// reject the prolog before the daemon could see who is calling.
#pragma once

#include "common/run_directory.h"

namespace preheat {

/// Its name is shorter than the other's, so it fits wherever that does.
[[nodiscard]] inline sockaddr_un root_socket_address(const fs::path& run_directory) {
  auto address = socket_address(run_directory);
  const std::string path = run_directory / "root.sock";
  address.sun_path[path.copy(address.sun_path, path.size())] = '\0';
  return address;
}

}  // namespace preheat
