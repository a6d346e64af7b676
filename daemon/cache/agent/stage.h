/// A directory beside the watched tree, where entries are put together before a restore or read for
/// publishing.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "common/scratch_directory.h"
#include "daemon/cache/agent/local_cache.h"
#include "daemon/cache/store/pack_reader.h"

namespace preheat::daemon::cache {

/// An entry that is linked into the stage. Reading it there gives the tree's watcher no event, so
/// our own copying is nobody's hit.
struct LinkedEntry {
  struct File {
    std::string suffix;
    std::string link;
    FileStamp stamp;
  };
  std::string key;
  std::vector<File> files;

  /// Whether the files that a large entry has left in the stage are as they were when linked.
  [[nodiscard]] bool is_unchanged() const;
};

class Stage {
 public:
  explicit Stage(const fs::path& user_directory);

  /// Writes the files of a pack's entry out, and returns the prefix that LocalCache::install()
  /// wants.
  [[nodiscard]] std::string unpack(PackReader& pack, int index);

  /// Without files when they could not all be linked.
  [[nodiscard]] LinkedEntry link(const LocalCache& cache, const std::string& key);

  enum class Outcome { complete, incomplete, cannot_be_packed, changed_meanwhile };
  /// Reads the files, and removes the links. A large entry's files stay in the stage instead, as do
  /// the consistent snapshots that are taken of databases.
  [[nodiscard]] Outcome read(const LinkedEntry& entry, const ToolSet& tool_set,
                             std::vector<EntryFile>& files);

 private:
  [[nodiscard]] std::string new_name();

  fs::path root_;
  ScratchDirectory directory_;
  std::atomic<std::uint64_t> names_ = 0;
};

}  // namespace preheat::daemon::cache
