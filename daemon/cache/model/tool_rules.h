/// Applies a row of the table of JIT tools to the files in that tool's cache.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/base/pattern.h"
#include "daemon/cache/model/formats.h"
#include "daemon/cache/model/rank_rules.h"
#include "daemon/cache/model/tool_policy.h"

namespace preheat::daemon::cache {

struct FileRole {
  /// The file belongs to the entry whose key is this much of its path; 0 for none.
  std::size_t key_length = 0;
  /// It takes space, but is no part of an entry's content.
  bool scratch = true;
  bool litter = false;
  /// It is content, but its time changes with each use and so means nothing.
  bool touched = false;
};

/// A file of an entry, as it goes into a pack.
struct EntryFile {
  /// What follows the key in its path: "" for a lone file, "/program.bc" inside a directory.
  std::string suffix;
  std::string bytes;
  std::int64_t modified_nanoseconds = 0;
  bool executable = false;
  /// In a large entry: where the file is, in place of `bytes`.
  fs::path path{};

  [[nodiscard]] FileContent content() const {
    return path.empty() ? FileContent(std::string_view(bytes)) : FileContent(path);
  }
};

/// Paths and keys are relative to the tool's directory.
class ToolRules {
 public:
  explicit ToolRules(internal::Tool row);

  [[nodiscard]] const internal::Tool& row() const { return row_; }
  [[nodiscard]] const std::string& name() const { return row_.name(); }
  [[nodiscard]] ToolPolicy policy() const { return policy_of(row_); }
  [[nodiscard]] bool counts_entries() const { return !row_.counted().empty(); }
  /// Null when all of its entries are right for any rank.
  [[nodiscard]] const RankRules* rank_rules() const {
    return rank_rules_ ? &*rank_rules_ : nullptr;
  }
  /// Whether an entry that nobody uses may go while a job runs.
  [[nodiscard]] bool evicts_under_jobs() const;

  [[nodiscard]] FileRole role_of(std::string_view path) const;
  [[nodiscard]] bool is_counted(std::string_view key) const { return counted_.matches(key); }
  /// Whether the tool finds an entry by this file, which is then installed last and removed first.
  [[nodiscard]] bool announces_entry(std::string_view path) const;
  /// Unspecified when the file has no format to be checked in.
  [[nodiscard]] Format format_of(std::string_view path) const;
  [[nodiscard]] bool is_complete_entry(const std::string& key,
                                       std::span<const EntryFile> files) const;

 private:
  internal::Tool row_;
  Pattern entry_;
  Pattern counted_;
  Pattern scratch_;
  Pattern content_;
  Pattern touched_;
  Pattern litter_;
  Pattern written_last_;
  std::vector<Pattern> required_;
  std::vector<std::pair<Format, Pattern>> formats_;
  std::optional<RankRules> rank_rules_;
};

}  // namespace preheat::daemon::cache
