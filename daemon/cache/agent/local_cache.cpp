#include "daemon/cache/agent/local_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/digest.h"
#include "common/error.h"
#include "common/messages.h"
#include "daemon/cache/agent/screening.h"
#include "daemon/cache/agent/tree_walk.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

using Kind = TreeWatcher::Change::Kind;

/// The platform, the tool and perhaps a subdirectory that one of its variables names.
bool is_given_to_jobs(const ToolSet& tool_set, const std::string& directory) {
  const auto as_prefix = directory + "/";
  const auto [tool, inside] = tool_set.locate(as_prefix);
  if (tool == nullptr) {
    return directory.find('/') == std::string::npos ? directory == tool_set.platform().name()
                                                    : !parse_job_path(directory).job_id.empty();
  }
  const auto names_it = [&, rest = inside](const auto& variable) {
    return rest == variable.second + "/";
  };
  return tool_set.is_current(as_prefix) &&
         (inside.empty() || std::ranges::any_of(tool->row().directories(), names_it));
}

bool is_layout(const ToolSet& tool_set, const std::string& path) {
  if (const auto job = parse_job_path(path); !job.job_id.empty()) {
    return job.is_job_directory || job.is_in_view;
  }
  return path.empty() || (std::ranges::count(path, '/') < 2 && is_given_to_jobs(tool_set, path));
}

bool rename_unless_taken(const std::string& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return true;
  // ZFS has no such flag.
  return errno == EINVAL && access(to.c_str(), F_OK) != 0 && rename(from.c_str(), to.c_str()) == 0;
}

}  // namespace

std::int64_t eviction_time() {
  static std::int64_t last = 0;
  const auto now = static_cast<std::int64_t>(unix_seconds(timestamp_now()) * 1000);
  return last = now > last - 1000 && now <= last ? last + 1 : now;
}

LocalCache::LocalCache(fs::path root, ToolSet& tool_set)
    : root_(std::move(root)),
      tool_set_(tool_set),
      watcher_(root_, private_directory(""),
               [&tool_set](const std::string& path) { return is_layout(tool_set, path); }) {}

void LocalCache::load(const std::set<std::string>& running_jobs) {
  delete_tree(private_directory(root_) / "stage");
  const auto file = private_directory(root_) / "ledger";
  v1::Ledger stored;
  const bool known =
      stored.ParseFromString(try_read_file(file).value_or("")) && stored.format_version() > 0;
  if (known && stored.format_version() > Ledger::format_version) {
    fail(Fault::unavailable, "{} has format {}, from a newer release", file.string(),
         stored.format_version());
  }
  if (known) ledger_ = Ledger(std::move(stored));
  ledger_.keep_jobs(running_jobs);
  for (const auto& job : running_jobs) ledger_.begin_job(job);
  TreeWatcher::Changes changes;
  watcher_.refresh("", changes);
  apply(changes, known);
  ledger_.forget_missing();
}

void LocalCache::save() const {
  if (!fs::exists(private_directory(root_))) return;

  replace_file(private_directory(root_) / "ledger", ledger_.to_message().SerializeAsString(), 0600,
               Durability::process_crash);
}

std::vector<LocalCache::Member> LocalCache::members_of(const std::string& key) const {
  std::vector<Member> members;
  const auto& files = watcher_.files();
  for (auto file = files.lower_bound(key); file != files.end() && file->first.starts_with(key);
       ++file) {
    const auto membership = tool_set_.membership(file->first);
    if (membership.key == key) members.push_back({file->first, file->second, membership.role});
  }
  return members;
}

EntryShape LocalCache::shape_of(const std::string& key) const {
  const auto [tool, inside] = tool_set_.locate(key);
  EntryShape shape{.tool = tool};
  const auto* rules = tool == nullptr ? nullptr : tool->rank_rules();
  for (const auto& [path, file, role] : members_of(key)) {
    shape.inodes += file.inodes;
    shape.bytes += file.allocated_bytes;
    shape.litter = role.litter;
    const auto& stamp = file.stamp;
    const auto version = fmt::format("{} {} {} {}", path, stamp.size, stamp.inode,
                                     role.touched ? 0 : stamp.modified_nanoseconds);
    if (rules != nullptr && !rules->is_shared(inside)) {
      shape.screening = digest(version, shape.screening + rules->digest());
    }
    if (role.scratch) continue;
    ++shape.content_files;
    shape.signature = digest(version, shape.signature);
  }
  shape.counted = shape.content_files > 0 && tool->is_counted(inside);
  return shape;
}

bool LocalCache::apply(const TreeWatcher::Changes& changes, bool by_jobs) {
  std::map<std::string, bool> reshaped;
  std::vector<std::string_view> read;
  for (const auto& [kind, path] : changes) {
    if (parse_job_path(path).is_in_view) {
      news_.in_views.push_back({kind, path});
      continue;
    }
    const auto [key, role] = tool_set_.membership(path);
    if (kind != Kind::read) {
      reshaped[std::string(key)] |= kind == Kind::written && !role.scratch && by_jobs;
    } else if (!role.scratch || role.key_length == 0) {
      read.push_back(key);
    }
  }
  bool has_new_content = false;
  const auto now = changes.empty() ? 0 : eviction_time();
  for (const auto& [key, written] : reshaped) {
    const auto shape = shape_of(key);
    if (by_jobs) ledger_.note_loss(key, shape, now);
    if (shape.tool != nullptr && shape.tool->rank_rules() != nullptr) {
      const auto* before = ledger_.find(key);
      const bool is_new =
          written && (before == nullptr || before->entry.signature() != shape.signature);
      if (is_new || shape.screening != 0 || shape.inodes == 0) news_.entries[key] |= is_new;
    }
    has_new_content |= ledger_.note_shape(key, shape, written, now);
  }
  for (const auto key : read) ledger_.note_read(key, now);
  if (by_jobs && on_use) on_use(changes);
  return has_new_content;
}

bool LocalCache::catch_up() { return apply(watcher_.drain(), true); }

bool LocalCache::rescan() {
  auto changes = watcher_.drain();
  watcher_.refresh("", changes);
  return apply(changes, true);
}

void LocalCache::rescan_entry(const std::string& key) {
  TreeWatcher::Changes changes;
  for (const auto& member : members_of(key)) watcher_.refresh(member.path, changes);
  apply(changes, true);
}

void LocalCache::note_read(const std::string& path) { apply({{Kind::read, path}}, true); }

void LocalCache::replace(const std::string& path, const fs::path& draft) {
  if (rename(draft.c_str(), (root_ / path).c_str()) == 0) adopt(path);
}

void LocalCache::adopt(const std::string& path) {
  TreeWatcher::Changes changes;
  watcher_.refresh(path, changes);
  apply(changes, false);
}

void LocalCache::remove_tree(const std::string& directory) {
  unlock_parents(root_, directory);
  if (!move_to_trash(root_, directory)) delete_tree(root_ / directory);
  adopt(directory);
}

void LocalCache::empty_trash() {
  const auto trash = private_directory(root_) / "trash";
  for (const auto& name : names_in(trash)) delete_tree(trash / name);
}

void LocalCache::sweep_private_directory() {
  const std::set<std::string> ours{"canary", "ledger", "manifests", "stage", "trash"};
  for (const auto& name : names_in(private_directory(root_))) {
    if (!ours.contains(name)) delete_tree(private_directory(root_) / name);
  }
}

void LocalCache::remove(const std::string& key, bool jobs_running) {
  unlock_parents(root_, key);
  if (watcher_.has_directory(key)) remove_tree(key);
  auto members = members_of(key);
  const auto* tool = tool_set_.locate(key).tool;
  std::partition(members.begin(), members.end(), [&](const Member& member) {
    return tool != nullptr && tool->announces_entry(tool_set_.locate(member.path).inside);
  });
  for (const auto& member : members) {
    if (member.file.is_tree) remove_tree(member.path);
    unlink((root_ / member.path).c_str());
    adopt(member.path);
  }
  remove_empty_parents(key, jobs_running);
}

void LocalCache::remove_empty_parents(const std::string& key, bool jobs_running) {
  // The platform, the tool, and two levels by which tools spread their entries.
  const int levels_kept = jobs_running ? 4 : 0;
  for (auto parent = fs::path(key).parent_path(); !parent.empty(); parent = parent.parent_path()) {
    if (std::distance(parent.begin(), parent.end()) <= levels_kept) return;
    if (is_given_to_jobs(tool_set_, parent) || !remove_if_empty(parent)) return;
  }
}

std::vector<std::string> LocalCache::removable_directories() const {
  auto directories = watcher_.directories();
  std::erase_if(directories, [&](const std::string& directory) {
    return directory.empty() || is_given_to_jobs(tool_set_, directory);
  });
  std::ranges::reverse(directories);
  return directories;
}

bool LocalCache::remove_if_empty(const std::string& directory) {
  if (rmdir((root_ / directory).c_str()) != 0) return false;
  adopt(directory);
  return true;
}

void LocalCache::make_parents(const std::string& key) {
  for (auto slash = key.find('/'); slash != std::string::npos; slash = key.find('/', slash + 1)) {
    const auto parent = key.substr(0, slash);
    if (watcher_.has_directory(parent)) continue;
    // One that the job has just made is left to the job's own events.
    if (mkdir((root_ / parent).c_str(), 0700) == 0) adopt(parent);
  }
}

/// Release 0.1.0 publishes every graph.
bool LocalCache::refuses(const v1::PackedEntry& entry, const std::string& staged) {
  const auto [tool, inside] = tool_set_.locate(entry.key());
  const auto* rules = tool->rank_rules();
  if (rules == nullptr || rules->is_shared(inside)) return false;
  for (const auto& file : entry.files()) {
    const auto opened = open_file(staged + file.suffix(), O_RDONLY);
    const auto reason = screen_file(*rules, std::string(inside) + file.suffix(), opened);
    if (reason.empty()) continue;
    ledger_.note_refused(entry);
    news_.refused[entry.key()] = reason;
    return true;
  }
  return false;
}

bool LocalCache::install(const v1::PackedEntry& entry, const std::string& staged) {
  const auto& key = entry.key();
  if (refuses(entry, staged)) return false;
  if (ledger_.records().contains(key)) remove(key);
  make_parents(key);
  // The watcher knows no links as directories, so nothing is ever moved through one.
  if (!watcher_.has_directory(fs::path(key).parent_path())) catch_up();
  if (!watcher_.has_directory(fs::path(key).parent_path())) return false;

  std::vector<std::string> moves;
  for (const auto& file : entry.files()) moves.push_back(file.suffix());
  if (moves.front().starts_with('/')) {
    moves = {""};
    remove_if_empty(key);
  }
  const auto place = tool_set_.locate(key);
  std::partition(moves.begin(), moves.end(), [&](const std::string& suffix) {
    return !place.tool->announces_entry(std::string(place.inside) + suffix);
  });
  for (const auto& suffix : moves) {
    if (!rename_unless_taken(staged + suffix, root_ / (key + suffix))) return false;
    adopt(key + suffix);
  }
  ledger_.note_restored(entry);
  ledger_.note_screened(key, "");
  return ledger_.find(key) != nullptr;
}

}  // namespace preheat::daemon::cache
