#include "common/run_directory.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "common/error.h"

namespace preheat {
namespace {

/// `shared` allows a sticky directory such as /tmp, in which nobody can remove another's files.
std::string why_path_is_unsafe(const fs::path& path, bool shared, int links_left) {
  fs::path reached;
  for (const auto& component : path) {
    reached /= component;
    struct stat facts {};
    if (lstat(reached.c_str(), &facts) != 0) {
      return errno == ENOENT ? "" : fmt::format("{}: {}", reached.string(), describe_errno(errno));
    }
    if (facts.st_uid != 0 && facts.st_uid != geteuid()) {
      return fmt::format("{} belongs to uid {}", reached.string(), facts.st_uid);
    }
    const bool may_be_shared = shared || reached != path;
    if (S_ISLNK(facts.st_mode)) {
      if (links_left == 0) return fmt::format("{} has too many links", path.string());
      const auto target = reached.parent_path() / fs::read_symlink(reached);
      auto problem = why_path_is_unsafe(target, may_be_shared, links_left - 1);
      if (!problem.empty()) return problem;
      continue;
    }
    if (!S_ISDIR(facts.st_mode)) return fmt::format("{} is not a directory", reached.string());
    // With a group of one's own, a umask of 002 is usual and gives nobody else any access.
    const bool own_group = facts.st_gid == getegid() && getegid() == geteuid();
    const bool writable = (facts.st_mode & (own_group ? S_IWOTH : S_IWOTH | S_IWGRP)) != 0;
    if (writable && !(may_be_shared && (facts.st_mode & S_ISVTX) != 0)) {
      return fmt::format("other users can write to {}", reached.string());
    }
  }
  return "";
}

}  // namespace

fs::path private_run_directory(uid_t uid) { return fmt::format("/tmp/preheat-{}", uid); }

fs::path socket_path(const fs::path& run_directory) { return run_directory / "preheat.sock"; }

sockaddr_un socket_address(const fs::path& run_directory) {
  const std::string path = socket_path(run_directory);
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) {
    fail(Fault::bad_input, "{} is too long for a socket ({} bytes at most); choose a shorter path",
         path, sizeof address.sun_path - 1);
  }
  path.copy(address.sun_path, path.size());
  return address;
}

std::string why_directory_is_unsafe(const fs::path& path) {
  const auto absolute = fs::absolute(path);
  return why_path_is_unsafe(absolute.has_filename() ? absolute : absolute.parent_path(), false, 8);
}

bool belongs_to_another_user(const fs::path& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && facts.st_uid != geteuid();
}

void make_own_directory(const fs::path& path, mode_t mode) {
  const auto refuse_unless_ours = [&] {
    if (const auto problem = why_directory_is_unsafe(path); !problem.empty()) {
      fail(Fault::bad_input, "cannot use {}: {}", path.string(), problem);
    }
  };
  refuse_unless_ours();
  fs::path reached;
  for (const auto& component : path) {
    reached /= component;
    const mode_t wanted = reached == path ? mode : 0755;
    if (mkdir(reached.c_str(), wanted) == 0) {
      chmod(reached.c_str(), wanted);  // Whatever the umask.
    } else if (const int reason = errno; access(reached.c_str(), F_OK) != 0) {
      fail(Fault::bad_input, "cannot make {}: {}", reached.string(), describe_errno(reason));
    }
  }
  refuse_unless_ours();  // Somebody may have been quicker.
}

std::string short_host_name() {
  std::array<char, 256> buffer{};
  gethostname(buffer.data(), buffer.size() - 1);
  const std::string name = buffer.data();
  return name.substr(0, name.find('.'));
}

}  // namespace preheat
