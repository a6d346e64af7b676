#include "client/doctor/untrusted_paths.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <grp.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/error.h"

namespace preheat::client::doctor {
namespace {

constexpr uid_t nobody = 65534;
constexpr uid_t query_only = static_cast<uid_t>(-1);

/// The kernel clears this setting whenever a process changes its IDs.
void die_with_parent() { prctl(PR_SET_PDEATHSIG, SIGKILL); }

/// A shared directory is safe if it is sticky and the next component already exists. `goes_on` says
/// that more components follow `path`.
std::string walk(const fs::path& path, TrustedWriters trust, bool goes_on, int links_left) {
  fs::path reached;
  bool in_shared_directory = false;
  for (const auto& component : path) {
    reached /= component;
    struct stat facts {};
    if (lstat(reached.c_str(), &facts) != 0) {
      return in_shared_directory ? fmt::format("anybody can make {}", reached.string()) : "";
    }
    if (facts.st_uid != 0 && facts.st_uid != trust.owner) {
      return fmt::format("{} belongs to uid {}", reached.string(), facts.st_uid);
    }
    const bool is_on_the_way = goes_on || reached != path;
    if (S_ISLNK(facts.st_mode)) {
      std::error_code error;
      const auto target = reached.parent_path() / fs::read_symlink(reached, error);
      if (error || links_left == 0) return fmt::format("{} is a bad link", reached.string());
      auto who = walk(target, trust, is_on_the_way, links_left - 1);
      if (!who.empty() || stat(reached.c_str(), &facts) != 0) return who;
    }
    const bool for_all = (facts.st_mode & S_IWOTH) != 0;
    const bool for_group = (facts.st_mode & S_IWGRP) != 0 && facts.st_gid != 0 && !trust.groups;
    in_shared_directory = for_all || for_group;
    const bool is_sticky = S_ISDIR(facts.st_mode) && (facts.st_mode & S_ISVTX) != 0;
    if (in_shared_directory && !(is_sticky && is_on_the_way)) {
      return fmt::format("{} can write to {}",
                         for_all ? "everybody" : fmt::format("group {}", facts.st_gid),
                         reached.string());
    }
  }
  return "";
}

/// Adds the names in `directory` that one component of a pattern matches.
void match_in(const fs::path& directory, const fs::path& component, std::vector<fs::path>& found) {
  const DroppedFileRights rights(directory);
  for (const auto& name : names_in(directory)) {
    if (fnmatch(component.c_str(), name.c_str(), FNM_PERIOD) == 0)
      found.push_back(directory / name);
  }
}

}  // namespace

std::string who_else_controls(const fs::path& path, TrustedWriters trust) {
  const auto absolute = fs::absolute(path);
  return walk(absolute.has_filename() ? absolute : absolute.parent_path(), trust, false, 8);
}

DroppedFileRights::DroppedFileRights(const fs::path& path) {
  if (geteuid() != 0 || who_else_controls(path).empty()) return;
  setgroups(0, nullptr);
  setfsgid(nobody);
  setfsuid(nobody);
  die_with_parent();
  // Neither call reports a failure.
  if (static_cast<uid_t>(setfsuid(query_only)) != nobody) {
    setfsgid(getegid());
    fail(Fault::denied, "root does not open {}, since others can change it", path.string());
  }
  has_dropped_ = true;
}

DroppedFileRights::~DroppedFileRights() {
  if (!has_dropped_) return;
  setfsuid(0);
  setfsgid(getegid());
  die_with_parent();
}

std::string read_untrusted(const fs::path& path, std::size_t limit) {
  const DroppedFileRights rights(path);
  const auto fail_to_read = [&] {
    const int number = errno;
    fail(number == ENOENT   ? Fault::not_found
         : number == EACCES ? Fault::denied
                            : Fault::unavailable,
         "cannot read {}: {}", path.string(), describe_errno(number));
  };
  // Just opening a device can have side effects.
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) fail_to_read();
  if (!S_ISREG(facts.st_mode)) fail(Fault::unavailable, "{} is not a regular file", path.string());
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!file) fail_to_read();
  std::string text(std::min<std::size_t>(limit, facts.st_size), '\0');
  text.resize(read_up_to(file.get(), text.data(), text.size(), path));
  return text;
}

double time_of_last_change(const fs::path& path) {
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return 0;
  return static_cast<double>(facts.st_ctim.tv_sec) +
         1e-9 * static_cast<double>(facts.st_ctim.tv_nsec);
}

std::vector<fs::path> glob_untrusted(const std::string& pattern) {
  std::vector<fs::path> paths{"/"};
  for (const auto& component : fs::absolute(pattern).relative_path()) {
    if (component.empty()) continue;
    std::vector<fs::path> longer;
    for (const auto& path : paths) {
      std::error_code error;
      if (is_pattern(component.string())) {
        match_in(path, component, longer);
      } else if (fs::exists(fs::symlink_status(path / component, error))) {
        longer.push_back(path / component);
      }
    }
    paths = std::move(longer);
  }
  return paths;
}

}  // namespace preheat::client::doctor
