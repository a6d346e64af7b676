/// One job's own directory for the tools with rank-bound graphs. It has a symbolic link for each
/// shared directory, and a hard link for each safe graph.
#pragma once

#include <map>
#include <set>
#include <string>

#include "daemon/cache/agent/local_cache.h"

namespace preheat::daemon::cache {

/// It changes the lasting directories as the job itself would, so the cache takes that as the job's
/// doing. Paths are those of the lasting directories unless they are called the view's.
class JobView {
 public:
  JobView(LocalCache& cache, std::string platform, const std::string& job_id);

  /// Links the shared directories that have appeared, and unlinks those that are gone.
  void follow_directories();
  /// For an entry that has appeared, changed or gone. It must have been screened.
  void follow_entry(const std::string& key);
  /// For what the job has done to a file in its view.
  void pass_on(const TreeWatcher::Change& change);
  /// For the job's end: the shared files in directories that it had to make itself. They may be
  /// written in place, so they wait until now.
  void pass_on_shared_files();

  /// The job's own graphs that are bound to a rank, each with the reason.
  [[nodiscard]] const std::map<std::string, std::string>& bound() const { return bound_; }

 private:
  [[nodiscard]] std::string in_view(const std::string& path) const;
  [[nodiscard]] std::string in_lasting(const std::string& view_path) const;
  [[nodiscard]] const TreeWatcher::File* file_at(const std::string& path) const;
  bool link_file(const std::string& from, const std::string& to) const;
  void pass_on_write(const std::string& view_path);

  LocalCache& cache_;
  std::string platform_;
  std::string directory_;
  /// Tells our directory from that of a later run of the same job.
  std::uint64_t inode_;
  /// The files that are in both places, each with its inode.
  std::map<std::string, std::uint64_t> linked_files_;
  std::set<std::string> linked_directories_;
  std::map<std::string, std::string> bound_;
};

}  // namespace preheat::daemon::cache
