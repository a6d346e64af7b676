#include "daemon/cache/agent/tree_watcher.h"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/error.h"
#include "common/text.h"
#include "daemon/cache/agent/tree_walk.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

// An open stands for the read: a file that is mapped gives no other event.
constexpr std::uint32_t watched_events = IN_OPEN | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE |
                                         IN_MOVE | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK;
constexpr std::uint64_t directory_bytes = 4096;
constexpr int deepest_level = 64;
/// With the root and one more name, a path must still fit in PATH_MAX.
constexpr std::size_t longest_path = 2048;

FileStamp stamp_from(const struct stat& facts) {
  return {static_cast<std::uint64_t>(facts.st_size), facts.st_ino,
          facts.st_mtim.tv_sec * std::int64_t{1'000'000'000} + facts.st_mtim.tv_nsec};
}

std::string child_of(const std::string& directory, std::string_view name) {
  return directory.empty() ? std::string(name) : fmt::format("{}/{}", directory, name);
}

/// The host's limit, or that of our user namespace.
std::size_t user_watch_limit() {
  std::size_t limit = SIZE_MAX;
  for (const auto* file :
       {"/proc/sys/fs/inotify/max_user_watches", "/proc/sys/user/max_inotify_watches"}) {
    const auto text = try_read_file(file).value_or("");
    limit = std::min(limit, parse_number<std::size_t>(trim(text)).value_or(limit));
  }
  return limit;
}

/// Erases `path`, and what lies below it, where `drop` says so.
template <typename Map, typename Drop>
void erase_within(Map& map, const std::string& path, Drop drop) {
  if (const auto self = map.find(path); self != map.end() && drop(*self)) map.erase(self);
  const auto prefix = child_of(path, "");
  for (auto next = map.lower_bound(prefix); next != map.end() && next->first.starts_with(prefix);) {
    next = drop(*next) ? map.erase(next) : std::next(next);
  }
}

}  // namespace

std::optional<FileStamp> stamp_of(int descriptor) {
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0 || !S_ISREG(facts.st_mode)) return std::nullopt;
  return stamp_from(facts);
}

TreeWatcher::TreeWatcher(fs::path root, std::string ignored, IsLayout is_layout)
    : root_(std::move(root)),
      ignored_(std::move(ignored)),
      is_layout_(std::move(is_layout)),
      max_watches_(user_watch_limit() / 2),
      inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

void TreeWatcher::collect_events() {
  std::array<char, 32768> buffer;
  for (ssize_t filled = 0; (filled = read(inotify_.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t offset = 0; offset < filled;) {
      inotify_event event{};
      std::memcpy(&event, buffer.data() + offset, sizeof event);
      const char* name = buffer.data() + offset + sizeof event;
      offset += static_cast<ssize_t>(sizeof event + event.len);
      const auto directory = watched_paths_.find(event.wd);
      if ((event.mask & IN_Q_OVERFLOW) != 0) {
        ++losses_;
        events_.push_back({false, ""});
      } else if (directory != watched_paths_.end() && event.len > 0 &&
                 event.mask != (IN_OPEN | IN_ISDIR)) {
        events_.push_back({(event.mask & IN_OPEN) != 0, child_of(directory->second, name)});
      }
    }
  }
}

TreeWatcher::Changes TreeWatcher::drain() {
  Changes changes;
  collect_events();
  for (const auto& [is_read, path] : std::exchange(events_, {})) {
    if (!is_read) {
      refresh(path, changes);
    } else if (files_.contains(path)) {
      changes.push_back({Change::Kind::read, path});
    }
  }
  return changes;
}

void TreeWatcher::refresh(const std::string& path, Changes& changes) {
  ++pass_;
  visit(path, changes);
  forget_unseen(path, changes);
}

Descriptor TreeWatcher::peek(const std::string& path) {
  collect_events();
  const auto earlier = std::ssize(events_);
  Descriptor file(
      open((root_ / path).c_str(), O_RDONLY | O_NOATIME | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  collect_events();
  const auto ours = std::find_if(events_.begin() + earlier, events_.end(), [&](const Event& event) {
    return event.is_read && event.path == path;
  });
  if (file && ours != events_.end()) events_.erase(ours);
  return file;
}

void TreeWatcher::count(const File& file, int sign) {
  file_bytes_ += sign * file.allocated_bytes;
  file_inodes_ += sign * file.inodes;
  trees_ += file.is_tree ? sign : 0;
}

void TreeWatcher::visit(const std::string& path, Changes& changes) {
  // Listing a directory is an event too, so a long walk would overflow the kernel's queue.
  if (++visits_ % 1024 == 0) collect_events();
  if (path == ignored_) return;
  const auto place = root_ / path;
  struct stat facts {};
  if (lstat(place.c_str(), &facts) != 0) {
    if (errno != EACCES) return;
    unlock_parents(root_, path);
    if (lstat(place.c_str(), &facts) != 0) return;
  }
  const bool is_directory = S_ISDIR(facts.st_mode);
  if (is_directory && path.size() < longest_path && std::ranges::count(path, '/') < deepest_level) {
    if ((facts.st_mode & S_IRWXU) != S_IRWXU) chmod(place.c_str(), facts.st_mode | S_IRWXU);
    watch(path);  // Before the listing, so that nothing falls between the two.
    for (const auto& name : names_in(place)) visit(child_of(path, name), changes);
    return;
  }
  auto size = is_directory ? measure_tree(place)
                           : footprint(static_cast<std::uint64_t>(facts.st_blocks) * 512, 1);
  const bool is_link = S_ISLNK(facts.st_mode) || (!is_directory && facts.st_nlink > 1);
  if (is_link && is_layout_(path)) size.Clear();
  const auto [found, is_new] = files_.try_emplace(path);
  auto& file = found->second;
  if (is_new || file.stamp != stamp_from(facts)) changes.push_back({Change::Kind::written, path});
  count(file, -1);
  file = {stamp_from(facts), size.bytes(), size.inodes(), is_directory, pass_};
  count(file, 1);
}

void TreeWatcher::watch(const std::string& path) {
  const auto [found, is_new] = directories_.try_emplace(path);
  auto& directory = found->second;
  if (is_new) {
    directory.is_layout = is_layout_(path);
    layout_directories_ += directory.is_layout ? 1 : 0;
    ++directory_changes_;
  }
  // The last tenth is for the tools' own directories, so that one tool cannot take them all.
  const auto limit = std::ranges::count(path, '/') < 2 ? max_watches_ : max_watches_ / 10 * 9;
  const bool may_watch = directory.watch >= 0 || watched_paths_.size() < limit;
  const int watch =
      may_watch ? inotify_add_watch(inotify_.get(), (root_ / path).c_str(), watched_events) : -1;
  if (watch < 0 && is_new && (!may_watch || errno != ENOENT)) ++losses_;
  if (const auto old = watched_paths_.find(directory.watch);
      watch != directory.watch && old != watched_paths_.end() && old->second == path) {
    inotify_rm_watch(inotify_.get(), directory.watch);
    watched_paths_.erase(old);
  }
  if (watch >= 0) watched_paths_[watch] = path;
  directory.watch = watch;
  directory.seen_in_pass = pass_;
}

void TreeWatcher::forget_unseen(const std::string& path, Changes& changes) {
  erase_within(files_, path, [&](const Files::value_type& file) {
    if (file.second.seen_in_pass == pass_) return false;
    count(file.second, -1);
    changes.push_back({Change::Kind::removed, file.first});
    return true;
  });
  erase_within(directories_, path, [&](const auto& directory) {
    if (directory.second.seen_in_pass == pass_) return false;
    if (directory.second.is_layout) --layout_directories_;
    ++directory_changes_;
    // A directory that was renamed keeps its watch, which may have its new path already.
    const auto watched = watched_paths_.find(directory.second.watch);
    if (watched != watched_paths_.end() && watched->second == directory.first) {
      inotify_rm_watch(inotify_.get(), watched->first);
      watched_paths_.erase(watched);
    }
    return true;
  });
}

std::vector<std::string> TreeWatcher::directories() const {
  std::vector<std::string> paths;
  paths.reserve(directories_.size());
  for (const auto& [path, directory] : directories_) paths.push_back(path);
  return paths;
}

std::vector<std::string> TreeWatcher::directories_in(const std::string& directory) const {
  std::vector<std::string> paths;
  const auto prefix = child_of(directory, "");
  for (auto next = directories_.upper_bound(prefix);
       next != directories_.end() && next->first.starts_with(prefix);) {
    const auto slash = next->first.find('/', prefix.size());
    if (slash == std::string::npos) {
      paths.push_back(next++->first);
    } else {
      next = directories_.lower_bound(next->first.substr(0, slash) + char{'/' + 1});
    }
  }
  return paths;
}

v1::Footprint TreeWatcher::used() const {
  const std::uint64_t directories = directories_.size() - layout_directories_;
  return footprint(file_bytes_ + directories * directory_bytes, file_inodes_ + directories);
}

}  // namespace preheat::daemon::cache
