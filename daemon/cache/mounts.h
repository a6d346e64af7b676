/// What kind of storage each mount is. Only the mount table and sysfs are read, never a mount.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/file.h"
#include "preheat/v1/cache.pb.h"

namespace preheat::daemon::cache {

using StorageKind = v1::StorageCandidate::Kind;

struct Mount {
  fs::path point;
  std::string file_system;
  std::string source;
  /// "major:minor".
  std::string device;
  bool read_only = false;
  bool no_exec = false;
  /// Also true for an overlay whose upper layer is in memory, as on a diskless node.
  bool in_memory = false;
};

/// Parses the text of /proc/self/mountinfo, and leaves out mounts that a later one hides.
[[nodiscard]] std::vector<Mount> parse_mount_table(std::string_view mountinfo);

[[nodiscard]] bool is_within(const fs::path& path, const fs::path& directory);

/// The mount that holds an absolute path, without following links. May be null.
[[nodiscard]] const Mount* mount_of(std::span<const Mount> mounts, const fs::path& path);

/// KIND_UNSPECIFIED for a mount that is not storage, such as /proc. A volume that spans several
/// devices gets the kind of the worst one.
[[nodiscard]] StorageKind classify(const Mount& mount, const fs::path& sysfs);

}  // namespace preheat::daemon::cache
