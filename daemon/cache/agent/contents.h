/// One user's local caches: the files, the entries that they make up, and whole-entry changes.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "daemon/cache/agent/tree_watcher.h"
#include "daemon/cache/model/ledger.h"
#include "daemon/cache/model/toolbox.h"

namespace preheat::daemon {

/// Unix milliseconds, and never the same twice, so that jobs in quick succession keep their order.
[[nodiscard]] std::int64_t eviction_time();

/// Where the keeper's own files are: beside the watched tree, on the same file system. Only a
/// request makes it, so that nothing reappears under somebody who is emptying the storage.
[[nodiscard]] fs::path private_directory(const fs::path& user_directory);

class Contents {
 public:
  struct Member {
    std::string path;
    TreeWatcher::File file;
    FileRole role;
  };

  Contents(fs::path root, Toolbox& toolbox);

  /// Reads the ledger and walks the tree. What changed meanwhile is put down to `running_jobs`.
  /// Throws for the ledger of a newer release; a damaged one is replaced.
  void load(const std::set<std::string>& running_jobs);
  void save() const;

  /// Brings the ledger up to date. True when some entry has got new content.
  bool catch_up();
  /// The same, for when directories could not be watched.
  bool rescan();
  /// The same for one entry, whose files may have changed without being closed.
  void look_again(const std::string& key);

  /// Scratch files too.
  [[nodiscard]] std::vector<Member> members_of(const std::string& key) const;
  /// The entry disappears for its tool in one step.
  void remove(const std::string& key);
  void remove_tree(const std::string& directory);
  /// Leaves the directories that jobs are given.
  void remove_empty_directories();

  /// Moves an entry in whose files are `staged` + suffix, replacing any local version. Null when
  /// it could not be done, as when the job has just made the entry itself.
  Record* install(const std::string& key, const std::string& staged,
                  const std::vector<std::string>& suffixes);

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] const Toolbox& toolbox() const { return toolbox_; }
  [[nodiscard]] const TreeWatcher& watcher() const { return watcher_; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }

 private:
  [[nodiscard]] EntryShape shape_of(const std::string& key) const;
  bool apply(const TreeWatcher::Changes& changes, bool by_jobs);
  /// Takes in a change of our own, which is nobody's hit or miss.
  void adopt(const std::string& path);
  void make_parents(const std::string& key);
  void remove_empty_parents(const std::string& key);

  fs::path root_;
  Toolbox& toolbox_;
  TreeWatcher watcher_;
  Ledger ledger_;
};

}  // namespace preheat::daemon
