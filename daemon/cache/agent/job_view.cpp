#include "daemon/cache/agent/job_view.h"

#include <sys/stat.h>
#include <unistd.h>

#include "daemon/cache/agent/screening.h"
#include "daemon/cache/agent/tree_walk.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

/// 0 when there is nothing.
std::uint64_t inode_at(const fs::path& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

JobView::JobView(LocalCache& cache, std::string platform, const std::string& job_id)
    : cache_(cache),
      platform_(std::move(platform)),
      directory_(view_directory(platform_, job_id)),
      inode_(inode_at(cache.root() / directory_)) {}

std::string JobView::in_view(const std::string& path) const {
  return directory_ + path.substr(platform_.size());
}

std::string JobView::in_lasting(const std::string& view_path) const {
  return platform_ + view_path.substr(directory_.size());
}

const TreeWatcher::File* JobView::file_at(const std::string& path) const {
  const auto found = cache_.watcher().files().find(path);
  return found == cache_.watcher().files().end() ? nullptr : &found->second;
}

/// Replaces `to` in one step, but only by the very file that was screened.
bool JobView::link_file(const std::string& from, const std::string& to) const {
  const auto& root = cache_.root();
  const auto draft = private_directory(root) / "draft";
  unlink(draft.c_str());
  if (link((root / from).c_str(), draft.c_str()) != 0) return false;
  std::error_code error;
  fs::create_directories((root / to).parent_path(), error);
  return inode_at(draft) == file_at(from)->stamp.inode &&
         rename(draft.c_str(), (root / to).c_str()) == 0;
}

void JobView::follow_directories() {
  const auto& watcher = cache_.watcher();
  std::error_code ignored;
  // A tool could not make its directory where a link leads nowhere.
  std::erase_if(linked_directories_, [&](const std::string& directory) {
    if (watcher.has_directory(directory)) return false;
    unlink((cache_.root() / in_view(directory)).c_str());
    return true;
  });
  for (const auto& tool_path : watcher.directories_in(platform_)) {
    const auto* tool = cache_.tool_set().locate(tool_path + "/").tool;
    if (tool == nullptr || tool->rank_rules() == nullptr) continue;
    for (const auto& directory : watcher.directories_in(tool_path)) {
      if (linked_directories_.contains(directory) ||
          !tool->rank_rules()->is_shared(directory.substr(tool_path.size() + 1) + "/")) {
        continue;
      }
      const auto place = cache_.root() / in_view(directory);
      fs::create_directories(place.parent_path(), ignored);
      fs::create_directory_symlink("../../.." + directory.substr(platform_.size()), place, ignored);
      linked_directories_.insert(directory);
    }
  }
}

void JobView::follow_entry(const std::string& key) {
  if (!key.starts_with(platform_ + "/")) return;
  const auto* record = cache_.ledger().find(key);
  if (record == nullptr) {
    for (auto file = linked_files_.lower_bound(key);
         file != linked_files_.end() && file->first.starts_with(key);) {
      const bool is_gone = inode_at(cache_.root() / file->first) == 0;
      if (is_gone) unlink((cache_.root() / in_view(file->first)).c_str());
      file = is_gone ? linked_files_.erase(file) : std::next(file);
    }
    return;
  }
  if (record->shape.screening == 0 || record->is_rank_bound() || record->entry.cleared()) return;
  for (const auto& [path, file, role] : cache_.members_of(key)) {
    const auto* there = file_at(in_view(path));
    if (role.scratch || bound_.contains(path)) continue;
    const bool is_linked = there != nullptr && there->stamp.inode == file.stamp.inode;
    if (is_linked || link_file(path, in_view(path))) linked_files_[path] = file.stamp.inode;
  }
}

void JobView::pass_on(const TreeWatcher::Change& change) {
  if (!change.path.starts_with(directory_ + "/")) return;
  const auto path = in_lasting(change.path);
  if (change.kind == TreeWatcher::Change::Kind::written) return pass_on_write(change.path);
  if (change.kind == TreeWatcher::Change::Kind::read) {
    if (linked_files_.contains(path)) cache_.note_read(path);
    return;
  }
  std::error_code ignored;
  const auto now_there = fs::symlink_status(cache_.root() / change.path, ignored);
  if (fs::exists(now_there) && !fs::is_directory(now_there)) return;
  const bool was_linked = linked_files_.erase(path) + linked_directories_.erase(path) > 0;
  if (was_linked && inode_at(cache_.root() / directory_) == inode_)
    delete_tree(cache_.root() / path);
}

void JobView::pass_on_write(const std::string& view_path) {
  const auto path = in_lasting(view_path);
  const auto [tool, inside] = cache_.tool_set().locate(path);
  const auto* file = file_at(view_path);
  if (tool == nullptr || tool->rank_rules() == nullptr || file == nullptr) return;
  const auto& rules = *tool->rank_rules();
  if (rules.is_shared(std::string(inside) + "/") || tool->role_of(inside).scratch) return;
  const auto linked = linked_files_.find(path);
  if (linked != linked_files_.end() && linked->second == file->stamp.inode) return;

  linked_files_.erase(path);
  const auto opened = cache_.peek(view_path);
  if (!opened) return;
  if (auto reason = screen_file(rules, inside, opened); !reason.empty()) {
    bound_[path] = std::move(reason);
    return;
  }
  bound_.erase(path);
  if (link_file(view_path, path)) linked_files_[path] = file->stamp.inode;
}

void JobView::pass_on_shared_files() {
  const auto& files = cache_.watcher().files();
  for (auto file = files.lower_bound(directory_ + "/");
       file != files.end() && file->first.starts_with(directory_ + "/"); ++file) {
    const auto path = in_lasting(file->first);
    const auto [tool, inside] = cache_.tool_set().locate(path);
    if (tool == nullptr || tool->rank_rules() == nullptr) continue;
    if (!tool->rank_rules()->is_shared(inside) || tool->role_of(inside).scratch) continue;
    const auto* lasting = file_at(path);
    if (lasting == nullptr ||
        lasting->stamp.modified_nanoseconds < file->second.stamp.modified_nanoseconds) {
      link_file(file->first, path);
    }
  }
}

}  // namespace preheat::daemon::cache
