/// What kind of storage each mount is. Only the mount table and sysfs are read, never a mount.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/file.h"
#include "preheat/v1/cache.pb.h"

namespace preheat::daemon {

using StorageKind = v1::StorageCandidate::Kind;

struct Mount {
  fs::path point;
  std::string file_system;
  std::string source;
  /// "major:minor".
  std::string device;
  bool read_only = false;
  bool no_exec = false;
  /// An overlay whose upper layer is, as on a diskless node, counts too.
  bool in_memory = false;
};

/// The mounts in /proc/self/mountinfo's text that no later one hides.
[[nodiscard]] std::vector<Mount> parse_mount_table(std::string_view mountinfo);

[[nodiscard]] bool is_within(const fs::path& path, const fs::path& directory);

/// The mount that holds an absolute path, going by its spelling alone. May be null.
[[nodiscard]] const Mount* mount_of(std::span<const Mount> mounts, const fs::path& path);

/// KIND_UNSPECIFIED for what is no storage, such as /proc. A volume over several devices is as
/// good as its worst.
[[nodiscard]] StorageKind classify(const Mount& mount, const fs::path& sysfs);

}  // namespace preheat::daemon
