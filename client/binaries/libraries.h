/// Finds shared libraries as glibc's loader would, without running it: `ldd` can run the file.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/binaries/binary.h"
#include "common/file.h"

namespace preheat::client {

/// Where the libraries of one file are looked for.
struct SearchPath {
  unsigned machine = 0;
  /// The RPATH of the file and of the files that needed it. Its own libraries inherit this.
  std::vector<fs::path> inherited;
  /// Replaces `inherited` for this file's own needs.
  std::optional<std::vector<fs::path>> runpath;

  /// The search path of `file`, which was itself found through this one.
  [[nodiscard]] SearchPath then(const fs::path& file, const Linkage& linkage) const;
};

class LibraryFinder {
 public:
  /// From the value of LD_LIBRARY_PATH and the content of /etc/ld.so.cache.
  LibraryFinder(std::string_view library_path, std::string_view loader_cache);

  [[nodiscard]] std::optional<fs::path> find(const std::string& name, const SearchPath& path) const;

 private:
  std::vector<fs::path> library_path_;
  std::multimap<std::string, fs::path> cached_;
};

}  // namespace preheat::client
