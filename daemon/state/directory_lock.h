/// Keeps a second daemon out of a directory.
#pragma once

#include <string_view>

#include "common/error.h"
#include "common/file.h"

namespace preheat::daemon {

class DirectoryTaken : public Error {
 public:
  explicit DirectoryTaken(const std::string& message) : Error(Fault::bad_input, message) {}
};

/// Held until the descriptor closes, also by kill -9. `purpose` names the lock file, so that one
/// directory can serve several. Throws DirectoryTaken, naming the holder.
[[nodiscard]] Descriptor lock_directory(const fs::path& directory, std::string_view purpose);
/// False too once somebody has deleted the lock's file.
[[nodiscard]] bool is_held(const Descriptor& lock);

}  // namespace preheat::daemon
