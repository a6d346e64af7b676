/// How full a file system is.
#pragma once

#include <sys/statvfs.h>

#include <optional>

#include "common/file.h"
#include "preheat/v1/cache.pb.h"

namespace preheat::daemon {

struct Space {
  std::uint64_t capacity_bytes = 0;
  /// What an ordinary user may still take.
  v1::Footprint free;
};

[[nodiscard]] inline std::optional<Space> space_at(const fs::path& path) {
  // btrfs and others make inodes as they need them, and report none.
  constexpr std::uint64_t plenty = std::uint64_t{1} << 40;
  struct statvfs facts {};
  if (statvfs(path.c_str(), &facts) != 0) return std::nullopt;
  Space space{.capacity_bytes = facts.f_blocks * facts.f_frsize};
  space.free.set_bytes(facts.f_bavail * facts.f_frsize);
  space.free.set_inodes(facts.f_files == 0 ? plenty : std::min(facts.f_favail, plenty));
  return space;
}

/// Whether not even a few small files fit at `path`, or where it would be made.
[[nodiscard]] inline bool is_full(fs::path path) {
  auto space = space_at(path);
  for (; !space && path.has_relative_path(); space = space_at(path)) path = path.parent_path();
  // A tmpfs without a limit reports no size.
  return space && space->capacity_bytes > 0 &&
         (space->free.bytes() < (64 << 10) || space->free.inodes() < 4);
}

}  // namespace preheat::daemon
