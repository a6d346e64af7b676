/// Measures and deletes directory trees of the user's, whatever their modes and depth.
#pragma once

#include <string>

#include "common/file.h"
#include "preheat/v1/cache.pb.h"

namespace preheat::daemon::cache {

/// Gives the owner full access to `root` and to each directory on the way to `path` below it.
void unlock_parents(const fs::path& root, const fs::path& path);

/// The directory itself included. Links are not followed.
[[nodiscard]] v1::Footprint measure_tree(const fs::path& directory);

/// Deletes a file or a tree, as far as possible.
void delete_tree(const fs::path& path);

}  // namespace preheat::daemon::cache
