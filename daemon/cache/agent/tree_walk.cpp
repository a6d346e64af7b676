#include "daemon/cache/agent/tree_walk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>
#include <vector>

#include <fmt/core.h>

#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

using Visitor = std::function<void(int parent, const char* name, const struct stat& facts)>;

void unlock(int parent, const char* name, const struct stat& facts) {
  if ((facts.st_mode & S_IRWXU) != S_IRWXU) fchmodat(parent, name, facts.st_mode | S_IRWXU, 0);
}

Descriptor open_directory(int parent, const char* name) {
  return Descriptor(openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/// Visits children before their parents. It holds one descriptor and builds no path, so neither
/// limit bounds the depth.
void walk_tree(const fs::path& top, const Visitor& visit) {
  struct Level {
    struct stat facts;
    /// Those that are left. The last one is being visited.
    std::vector<std::string> names;
  };
  Descriptor here = open_directory(AT_FDCWD, top.parent_path().c_str());
  std::vector<Level> levels{{.names = {top.filename()}}};
  if (fstat(here.get(), &levels.back().facts) != 0) return;
  while (!levels.front().names.empty()) {
    struct stat facts {};
    if (levels.back().names.empty()) {
      const auto left = levels.back().facts;
      levels.pop_back();
      here = open_directory(here.get(), "..");
      // A job may have moved the directory, and then ".." leads out of the tree.
      if (fstat(here.get(), &facts) != 0 || facts.st_ino != levels.back().facts.st_ino) return;
      visit(here.get(), levels.back().names.back().c_str(), left);
    } else if (const char* name = levels.back().names.back().c_str();
               fstatat(here.get(), name, &facts, AT_SYMLINK_NOFOLLOW) == 0) {
      const bool descends = S_ISDIR(facts.st_mode) && facts.st_dev == levels.back().facts.st_dev;
      if (descends) unlock(here.get(), name, facts);
      if (auto child = descends ? open_directory(here.get(), name) : Descriptor()) {
        here = std::move(child);
        levels.push_back({facts, names_in(fmt::format("/proc/self/fd/{}", here.get()))});
        continue;
      }
      visit(here.get(), name, facts);
    }
    levels.back().names.pop_back();
  }
}

}  // namespace

void unlock_parents(const fs::path& root, const fs::path& path) {
  auto directory = root;
  for (const auto& name : path) {
    struct stat facts {};
    if (lstat(directory.c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode)) return;
    unlock(AT_FDCWD, directory.c_str(), facts);
    directory /= name;
  }
}

v1::Footprint measure_tree(const fs::path& directory) {
  v1::Footprint sum;
  walk_tree(directory, [&](int, const char*, const struct stat& facts) {
    sum = plus(sum, footprint(static_cast<std::uint64_t>(facts.st_blocks) * 512, 1));
  });
  return sum;
}

void delete_tree(const fs::path& path) {
  walk_tree(path, [](int parent, const char* name, const struct stat& facts) {
    unlinkat(parent, name, S_ISDIR(facts.st_mode) ? AT_REMOVEDIR : 0);
  });
}

}  // namespace preheat::daemon::cache
