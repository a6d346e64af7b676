#include "client/launch/fallback_directory.h"

#include <grp.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/error.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// Containers usually have all of these.
constexpr std::array<std::string_view, 3> fallback_parents{"/tmp/", "/var/tmp/", "/dev/shm/"};
constexpr std::string_view fallback_prefix = "preheat-job-";
constexpr std::uint64_t ample_free_bytes = std::uint64_t{1} << 30;

/// Up to what is ample. It is 0 where the caller cannot write libraries and load them.
std::uint64_t usable_bytes(std::string_view parent) {
  const std::string path(parent);
  struct statvfs facts {};
  if (access(path.c_str(), W_OK) != 0 || statvfs(path.c_str(), &facts) != 0) return 0;
  const bool lacks_inodes = facts.f_files > 0 && facts.f_favail == 0;
  if ((facts.f_flag & ST_NOEXEC) != 0 || lacks_inodes) return 0;
  return std::min<std::uint64_t>(facts.f_bavail * facts.f_frsize, ample_free_bytes);
}

std::string fallback_stem(uid_t uid, std::string_view slurm_job) {
  return fmt::format("{}{}-{}.", fallback_prefix, uid,
                     parse_number<std::uint32_t>(slurm_job) ? slurm_job : "run");
}

bool is_directory_of(uid_t uid, const fs::path& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == uid;
}

/// Changes only whose files this thread may touch, so the user can neither trace nor stop it.
class FileRightsOf {
 public:
  FileRightsOf(uid_t uid, gid_t gid) {
    if (geteuid() == 0 && setgroups(0, nullptr) != 0) fail_errno("cannot drop root's groups");
    setfsgid(gid);
    setfsuid(uid);
    // The call reports no failure, but returns the value that was in force.
    if (static_cast<uid_t>(setfsuid(uid)) != uid) fail(Fault::denied, "cannot act as uid {}", uid);
  }
  FileRightsOf(const FileRightsOf&) = delete;
  FileRightsOf& operator=(const FileRightsOf&) = delete;
  ~FileRightsOf() {
    setfsuid(geteuid());
    setfsgid(getegid());
  }
};

}  // namespace

fs::path fallback_path(std::string_view slurm_job, std::uint64_t instance) {
  const auto name = fmt::format("{}{:x}", fallback_stem(geteuid(), slurm_job), instance);
  // A later step stays with the first one's choice.
  for (const fs::path parent : fallback_parents) {
    if (is_directory_of(geteuid(), parent / name)) return parent / name;
  }
  const auto parent = std::ranges::max(fallback_parents, {}, usable_bytes);
  if (usable_bytes(parent) == 0) {
    fail(Fault::unavailable,
         "/tmp, /var/tmp and /dev/shm are all full, read-only or noexec, so this node's ranks keep "
         "their default compile caches while the other nodes' may differ");
  }
  return fs::path(parent) / name;
}

bool is_in_fallback_directory(std::string_view path) {
  return std::ranges::any_of(fallback_parents, [&](std::string_view parent) {
    return path.starts_with(parent) && path.substr(parent.size()).starts_with(fallback_prefix);
  });
}

fs::path make_fallback_directory(std::string path) {
  mkdir(path.c_str(), 0700);
  if (is_directory_of(geteuid(), path)) return path;
  path += ".XXXXXX";
  if (mkdtemp(path.data()) == nullptr) fail_errno("cannot make {}", path);
  return path;
}

void remove_fallback_directories(std::string_view slurm_job, uid_t uid, gid_t gid) {
  const auto stem = fallback_stem(uid, slurm_job);
  for (const fs::path parent : fallback_parents) {
    for (const auto& name : names_in(parent)) {
      if (!name.starts_with(stem) || !is_directory_of(uid, parent / name)) continue;
      const FileRightsOf user(uid, gid);
      std::error_code ignored;
      fs::remove_all(parent / name, ignored);
    }
  }
}

}  // namespace preheat::client
