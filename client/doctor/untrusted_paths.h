/// Reads paths that come from scripts and settings. If another user can change where a path leads,
/// root reads it as nobody. That changes the thread's IDs, so only the doctor's children use this.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/file.h"

namespace preheat::client::doctor {

/// Who, besides root, is allowed to change a path.
struct TrustedWriters {
  uid_t owner = 0;
  /// Whether a group with write access is assumed to be the administrators'.
  bool groups = false;
};

/// Describes how another user could change where `path` leads. Empty if none can.
[[nodiscard]] std::string who_else_controls(const fs::path& path, TrustedWriters trust = {});

/// While this lives, root has the file rights of nobody, unless only root controls `path`.
class DroppedFileRights {
 public:
  explicit DroppedFileRights(const fs::path& path);
  DroppedFileRights(const DroppedFileRights&) = delete;
  DroppedFileRights& operator=(const DroppedFileRights&) = delete;
  ~DroppedFileRights();

 private:
  bool has_dropped_ = false;
};

/// At most `limit` bytes of a regular file. Throws Fault::not_found, Fault::denied, or another.
[[nodiscard]] std::string read_untrusted(const fs::path& path, std::size_t limit);

/// What a glob(7) pattern matches, sorted.
[[nodiscard]] std::vector<fs::path> glob_untrusted(const std::string& pattern);

/// The file's ctime in Unix seconds, or 0 if it does not exist.
[[nodiscard]] double time_of_last_change(const fs::path& path);

[[nodiscard]] inline bool is_pattern(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

}  // namespace preheat::client::doctor
