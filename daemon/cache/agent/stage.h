/// A directory beside the watched tree, where entries wait on their way in or out.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "common/scratch_directory.h"
#include "daemon/cache/agent/contents.h"
#include "preheat/v1/pack.pb.h"

namespace preheat::daemon {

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

  /// Writes an entry's files out, and returns the prefix that Contents::install() wants.
  [[nodiscard]] std::string unpack(const v1::PackedEntry& entry, std::string_view content);

  /// Without files when they could not all be linked.
  [[nodiscard]] LinkedEntry link(const Contents& contents, const std::string& key);

  enum class Outcome { whole, not_whole, cannot_travel, changed_meanwhile };
  /// Reads the files, databases as consistent snapshots, and removes the links.
  [[nodiscard]] Outcome read(const LinkedEntry& entry, const Toolbox& toolbox,
                             std::vector<EntryFile>& files);

 private:
  [[nodiscard]] std::string new_name();

  fs::path root_;
  ScratchDirectory directory_;
  std::atomic<std::uint64_t> names_ = 0;
};

}  // namespace preheat::daemon
