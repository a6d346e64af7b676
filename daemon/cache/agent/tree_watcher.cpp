#include "daemon/cache/agent/tree_watcher.h"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/error.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

// An open stands for the read: a file that is mapped gives no other event.
constexpr std::uint32_t watched_events = IN_OPEN | IN_CLOSE_WRITE | IN_CREATE | IN_DELETE |
                                         IN_MOVE | IN_ONLYDIR | IN_DONT_FOLLOW | IN_EXCL_UNLINK;
constexpr std::uint64_t directory_bytes = 4096;
constexpr int deepest_level = 64;

FileStamp stamp_from(const struct stat& facts) {
  return {static_cast<std::uint64_t>(facts.st_size), facts.st_ino,
          facts.st_mtim.tv_sec * std::int64_t{1'000'000'000} + facts.st_mtim.tv_nsec};
}

std::string child_of(const std::string& directory, std::string_view name) {
  return directory.empty() ? std::string(name) : fmt::format("{}/{}", directory, name);
}

/// The root, the platforms and the tools' own directories, which are ours and not the user's.
bool is_layout_directory(const std::string& directory) {
  return std::ranges::count(directory, '/') < 2;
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

TreeWatcher::TreeWatcher(fs::path root)
    : root_(std::move(root)), inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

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
  visit(path, deepest_level, changes);
  forget_unseen(path, changes);
}

void TreeWatcher::visit(const std::string& path, int depth_left, Changes& changes) {
  // Listing a directory is an event too, so a long walk would overflow the kernel's queue.
  if (++visits_ % 1024 == 0) collect_events();
  struct stat facts {};
  if (path.starts_with('.') || lstat((root_ / path).c_str(), &facts) != 0) return;
  if (S_ISDIR(facts.st_mode)) {
    watch(path);  // Before the listing, so that nothing falls between the two.
    if (depth_left == 0) return;
    for (const auto& name : names_in(root_ / path))
      visit(child_of(path, name), depth_left - 1, changes);
    return;
  }
  const auto [found, is_new] = files_.try_emplace(path);
  auto& file = found->second;
  if (is_new || file.stamp != stamp_from(facts)) changes.push_back({Change::Kind::written, path});
  file_bytes_ -= file.allocated_bytes;
  file = {stamp_from(facts), static_cast<std::uint64_t>(facts.st_blocks) * 512, pass_};
  file_bytes_ += file.allocated_bytes;
}

void TreeWatcher::watch(const std::string& path) {
  const auto [found, is_new] = directories_.try_emplace(path);
  auto& directory = found->second;
  if (is_new && is_layout_directory(path)) ++layout_directories_;
  const int watch = inotify_add_watch(inotify_.get(), (root_ / path).c_str(), watched_events);
  if (watch < 0 && errno != ENOENT && is_new) ++losses_;
  if (const auto old = watched_paths_.find(directory.watch);
      watch != directory.watch && old != watched_paths_.end() && old->second == path) {
    inotify_rm_watch(inotify_.get(), directory.watch);
    watched_paths_.erase(old);
  }
  if (watch >= 0) watched_paths_[watch] = path;
  directory = {watch, pass_};
}

void TreeWatcher::forget_unseen(const std::string& path, Changes& changes) {
  erase_within(files_, path, [&](const Files::value_type& file) {
    if (file.second.seen_in_pass == pass_) return false;
    file_bytes_ -= file.second.allocated_bytes;
    changes.push_back({Change::Kind::removed, file.first});
    return true;
  });
  erase_within(directories_, path, [&](const auto& directory) {
    if (directory.second.seen_in_pass == pass_) return false;
    if (is_layout_directory(directory.first)) --layout_directories_;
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

v1::Footprint TreeWatcher::used() const {
  const std::uint64_t directories = directories_.size() - layout_directories_;
  return footprint(file_bytes_ + directories * directory_bytes, files_.size() + directories);
}

}  // namespace preheat::daemon::cache
