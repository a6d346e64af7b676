/// Mirrors a directory tree in memory, and says which files are read, written and removed.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/file.h"
#include "preheat/v1/cache.pb.h"

namespace preheat::daemon::cache {

struct FileStamp {
  std::uint64_t size = 0;
  std::uint64_t inode = 0;
  std::int64_t modified_nanoseconds = 0;

  bool operator==(const FileStamp&) const = default;
};

/// inotify needs no privilege and sees into containers, but misses what happens in a directory that
/// was just made. So its events are only hints of where to look: a write is a change of the stamp.
class TreeWatcher {
 public:
  /// Also a directory that lies too deep to be followed, with the size of all that it holds.
  struct File {
    FileStamp stamp;
    std::uint64_t allocated_bytes = 0;
    std::uint64_t inodes = 0;
    bool is_tree = false;
    std::uint64_t seen_in_pass = 0;
  };
  /// By their paths below the root.
  using Files = std::map<std::string, File, std::less<>>;

  struct Change {
    enum class Kind { read, written, removed };
    Kind kind;
    std::string path;
  };
  using Changes = std::vector<Change>;

  /// Whether a directory or a link at this path is the agent's making, and so takes none of the
  /// user's quota.
  using IsLayout = std::function<bool(const std::string& path)>;

  /// `ignored` is a name in the root. Nothing is known before refresh("").
  TreeWatcher(fs::path root, std::string ignored, IsLayout is_layout);

  /// Readable when drain() has something to do.
  [[nodiscard]] int descriptor() const { return inotify_.get(); }
  [[nodiscard]] Changes drain();
  /// Looks at a file or a whole directory again.
  void refresh(const std::string& path, Changes& changes);
  /// Opens a file for reading, which then is neither reported nor shown by its access time.
  [[nodiscard]] Descriptor peek(const std::string& path);

  [[nodiscard]] const Files& files() const { return files_; }
  [[nodiscard]] std::vector<std::string> directories() const;
  /// Those directly in it.
  [[nodiscard]] std::vector<std::string> directories_in(const std::string& directory) const;
  /// Counts up whenever a directory appears or goes.
  [[nodiscard]] std::uint64_t directory_changes() const { return directory_changes_; }
  [[nodiscard]] bool has_directory(const std::string& path) const {
    return directories_.contains(path);
  }
  [[nodiscard]] v1::Footprint used() const;
  /// How often events have overflowed or a directory could not be watched.
  [[nodiscard]] std::uint64_t losses() const { return losses_; }
  /// Whether reads in some directory go unseen right now.
  [[nodiscard]] bool has_blind_spots() const {
    return watched_paths_.size() < directories_.size() || trees_ > 0;
  }

 private:
  struct Directory {
    int watch = -1;
    bool is_layout = false;
    std::uint64_t seen_in_pass = 0;
  };
  struct Event {
    bool is_read;
    std::string path;
  };

  void collect_events();
  void visit(const std::string& path, Changes& changes);
  void count(const File& file, int sign);
  void watch(const std::string& path);
  void forget_unseen(const std::string& path, Changes& changes);

  fs::path root_;
  std::string ignored_;
  IsLayout is_layout_;
  std::size_t max_watches_;
  Descriptor inotify_;
  Files files_;
  std::map<std::string, Directory, std::less<>> directories_;
  std::unordered_map<int, std::string> watched_paths_;
  std::vector<Event> events_;
  std::uint64_t file_bytes_ = 0;
  std::uint64_t file_inodes_ = 0;
  std::uint64_t trees_ = 0;
  std::uint64_t layout_directories_ = 0;
  std::uint64_t directory_changes_ = 0;
  std::uint64_t pass_ = 0;
  std::uint64_t visits_ = 0;
  std::uint64_t losses_ = 0;
};

/// Nothing unless it is a plain file.
[[nodiscard]] std::optional<FileStamp> stamp_of(int descriptor);

}  // namespace preheat::daemon::cache
