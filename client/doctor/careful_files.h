/// Reads files whose names come from scripts and settings, without lending root's rights to
/// whoever can change them. It changes the thread's rights, and is for the doctor's children.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/file.h"

namespace preheat::client::doctor {

/// Who, besides root, may be able to change a path.
struct Trust {
  uid_t owner = 0;
  /// Whether a group that was given write access is taken for the administrators'.
  bool groups = false;
};

/// How somebody else could change what `path` leads to, or else nothing.
[[nodiscard]] std::string who_else_controls(const fs::path& path, Trust trust = {});

/// While this lives, root has the file rights of nobody, unless only root controls `path`.
class Caution {
 public:
  explicit Caution(const fs::path& path);
  Caution(const Caution&) = delete;
  Caution& operator=(const Caution&) = delete;
  ~Caution();

 private:
  bool has_dropped_ = false;
};

/// At most `limit` bytes of a plain file. Throws Fault::not_found, Fault::denied, or another.
[[nodiscard]] std::string read_carefully(const fs::path& path, std::size_t limit);

/// What a glob(7) pattern matches, sorted.
[[nodiscard]] std::vector<fs::path> glob_carefully(const std::string& pattern);

/// The file's ctime in Unix seconds, or 0 if it does not exist.
[[nodiscard]] double time_of_last_change(const fs::path& path);

[[nodiscard]] inline bool is_pattern(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

}  // namespace preheat::client::doctor
