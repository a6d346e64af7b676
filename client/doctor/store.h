/// The shared store. A user tries their own directory; root looks only at what is above users'.
#pragma once

#include <sys/types.h>

#include <optional>

#include "client/doctor/examination.h"
#include "common/file.h"

namespace preheat::client::doctor {

struct StoreDirectory {
  std::string path;
  /// From stat(2), or 0.
  int error = 0;
  uid_t owner = 0;
  mode_t mode = 0;
  /// Why the caller can make no file in it, or no directory in its place. Not tried by root.
  std::string refusal;
  bool is_empty = false;
};

[[nodiscard]] Findings examine_store(Known& known);

/// The directory in a template that is the same for all users. Empty for one below their homes.
[[nodiscard]] fs::path common_part_of(std::string_view store);

[[nodiscard]] Finding judge_common_directory(const StoreDirectory& directory);
[[nodiscard]] Finding judge_own_directory(const StoreDirectory& directory, uid_t user);
/// What the daemon's own attempts have met, if anything.
[[nodiscard]] std::optional<Finding> judge_attempts(const v1::ListCachesResponse& caches);

}  // namespace preheat::client::doctor
