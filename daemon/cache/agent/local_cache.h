/// One user's local caches: the files, the entries that they make up, and atomic changes to
/// entries.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "daemon/cache/agent/job_directories.h"
#include "daemon/cache/agent/tree_watcher.h"
#include "daemon/cache/model/ledger.h"
#include "daemon/cache/model/tool_set.h"

namespace preheat::daemon::cache {

/// Unix milliseconds, and never the same twice, so that jobs in quick succession keep their order.
[[nodiscard]] std::int64_t eviction_time();

class LocalCache {
 public:
  struct Member {
    std::string path;
    TreeWatcher::File file;
    FileRole role;
  };

  /// What has happened that concerns the tools with rank rules.
  struct News {
    /// The keys that have changed or gone, and whether a job gave each new content.
    std::map<std::string, bool> entries;
    /// Files in jobs' views, which the ledger does not know.
    TreeWatcher::Changes in_views;
    /// The keys that install() refused, each with the reason.
    std::map<std::string, std::string> refused;
  };

  LocalCache(fs::path root, ToolSet& tool_set);

  /// Gets what jobs have done to the files, once the ledger knows of it.
  std::function<void(const TreeWatcher::Changes&)> on_use;

  /// Reads the ledger and walks the tree. What changed meanwhile is attributed to `running_jobs`.
  /// Throws for the ledger of a newer release; a damaged one is replaced.
  void load(const std::set<std::string>& running_jobs);
  void save() const;

  /// Brings the ledger up to date. True when some entry has got new content.
  bool catch_up();
  /// The same, for when directories could not be watched.
  bool rescan();
  /// The same for one entry, whose files may have changed without being closed.
  void rescan_entry(const std::string& key);

  [[nodiscard]] News take_news() { return std::exchange(news_, {}); }
  /// A job has read the file by another path.
  void note_read(const std::string& path);

  /// Opens a file without that counting as a use.
  [[nodiscard]] Descriptor peek(const std::string& path) { return watcher_.peek(path); }
  /// Puts our own `draft` in the place of a file.
  void replace(const std::string& path, const fs::path& draft);

  /// Scratch files too.
  [[nodiscard]] std::vector<Member> members_of(const std::string& key) const;
  /// The entry disappears for its tool in one step. Its directories stay in the trash.
  /// With `jobs_running`, the directories stay that other entries may be about to be written to.
  void remove(const std::string& key, bool jobs_running = false);
  void remove_tree(const std::string& directory);
  /// Deletes what the two above have moved away, which can take a while.
  void empty_trash();
  /// Deletes what a job has put among the agent's own files, where nothing is counted.
  void sweep_private_directory();
  /// All but the directories that jobs are given, children before their parents.
  [[nodiscard]] std::vector<std::string> removable_directories() const;
  bool remove_if_empty(const std::string& directory);

  /// Moves an entry in whose files are `staged` + suffix, replacing any local version. False when
  /// it could not be done, as when the job has just made the entry itself, or it is bound to a
  /// rank.
  bool install(const v1::PackedEntry& entry, const std::string& staged);

  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] const ToolSet& tool_set() const { return tool_set_; }
  [[nodiscard]] const TreeWatcher& watcher() const { return watcher_; }
  [[nodiscard]] Ledger& ledger() { return ledger_; }
  [[nodiscard]] const Ledger& ledger() const { return ledger_; }

 private:
  [[nodiscard]] EntryShape shape_of(const std::string& key) const;
  bool apply(const TreeWatcher::Changes& changes, bool by_jobs);
  /// Takes in a change of our own, which is nobody's hit or miss.
  void adopt(const std::string& path);
  void make_parents(const std::string& key);
  void remove_empty_parents(const std::string& key, bool jobs_running);
  bool refuses(const v1::PackedEntry& entry, const std::string& staged);

  fs::path root_;
  ToolSet& tool_set_;
  TreeWatcher watcher_;
  Ledger ledger_;
  News news_;
};

}  // namespace preheat::daemon::cache
