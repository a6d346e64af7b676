/// A directory beside the watched tree, where entries are put together before a restore or read for
/// publishing.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "common/scratch_directory.h"
#include "daemon/cache/agent/local_cache.h"
#include "preheat/v1/pack.pb.h"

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
};

class Stage {
 public:
  explicit Stage(const fs::path& user_directory);

  /// Writes an entry's files out, and returns the prefix that LocalCache::install() wants.
  [[nodiscard]] std::string unpack(const v1::PackedEntry& entry, std::string_view content);

  /// Without files when they could not all be linked.
  [[nodiscard]] LinkedEntry link(const LocalCache& cache, const std::string& key);

  enum class Outcome { complete, incomplete, cannot_be_packed, changed_meanwhile };
  /// Reads the files, databases as consistent snapshots, and removes the links.
  [[nodiscard]] Outcome read(const LinkedEntry& entry, const ToolSet& tool_set,
                             std::vector<EntryFile>& files);

 private:
  [[nodiscard]] std::string new_name();

  fs::path root_;
  ScratchDirectory directory_;
  std::atomic<std::uint64_t> names_ = 0;
};

}  // namespace preheat::daemon::cache
