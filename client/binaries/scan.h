/// Reads the files that a user names, those in named directories, and the libraries that they need.
#pragma once

#include <string>
#include <vector>

#include "client/binaries/binary.h"
#include "common/file.h"

namespace preheat::client {

struct ScannedFile {
  enum class Origin { named, in_directory, dependency };

  fs::path path;
  Origin origin = Origin::named;
  Binary binary;
  /// Why it could not be read.
  std::string error;
  /// The error is only that it is in some other format.
  bool is_foreign = false;
  std::vector<std::string> missing_libraries;
};

/// In the order of Origin. A file that was not named comes once, by whichever path reached it
/// first. In a directory, files of other formats and links to directories are skipped.
[[nodiscard]] std::vector<ScannedFile> scan_files(const std::vector<fs::path>& paths);

/// Opens a regular file. Throws Fault::bad_input with the cause, but without the file's name.
[[nodiscard]] Descriptor open_binary(const fs::path& path);

}  // namespace preheat::client
