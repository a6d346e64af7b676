/// A private directory that is removed when its owner is destroyed.
#pragma once

#include <sys/stat.h>

#include "common/error.h"
#include "common/file.h"

namespace preheat {

class ScratchDirectory {
 public:
  /// Whatever a killed owner left at `path` is removed first.
  explicit ScratchDirectory(fs::path path) : path_(std::move(path)) {
    // With an empty name appended, the path would be its parent.
    if (!path_.has_filename())
      fail(Fault::unavailable, "{} names no scratch directory", path_.string());
    remove();
    if (mkdir(path_.c_str(), 0700) != 0) fail_errno("cannot make {}", path_.string());
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() { remove(); }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  void remove() const {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path path_;
};

}  // namespace preheat
