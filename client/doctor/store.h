/// The shared store. A user's own directory is tested; root tests only its parent.
#pragma once

#include <sys/types.h>

#include <optional>

#include "client/doctor/node_facts.h"
#include "common/file.h"

namespace preheat::client::doctor {

struct StoreDirectory {
  std::string path;
  /// From stat(2), or 0.
  int error = 0;
  uid_t owner = 0;
  mode_t mode = 0;
  /// Why the caller cannot create a file in it, or the directory itself. Root does not try.
  std::string write_error;
  bool is_empty = false;
};

[[nodiscard]] Findings diagnose_store(NodeFacts& known);

/// The directory in a template that is the same for all users. Empty for one under {home}.
[[nodiscard]] fs::path common_part_of(std::string_view store);

[[nodiscard]] Finding judge_common_directory(const StoreDirectory& directory);
[[nodiscard]] Finding judge_own_directory(const StoreDirectory& directory, uid_t user);
/// The failures of the daemon's own last uses of the store, if any.
[[nodiscard]] std::optional<Finding> judge_attempts(const v1::ListCachesResponse& caches);

}  // namespace preheat::client::doctor
