/// Applies a row of the table of JIT tools to the files in that tool's cache.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "preheat/internal/agent.pb.h"

namespace re2 {
class RE2;
}

namespace preheat::daemon {

/// Throws Fault::bad_input unless the pattern is empty, or RE2 with at least `groups` groups.
void check_pattern(const std::string& pattern, int groups);

struct FileRole {
  /// The file belongs to the entry whose key is this much of its path; 0 for none.
  std::size_t key_length = 0;
  /// It takes space, but is no part of an entry's content.
  bool scratch = true;
  bool litter = false;
};

/// A file of an entry, as it would travel.
struct EntryFile {
  /// What follows the key in its path: "" for a lone file, "/program.bc" inside a directory.
  std::string suffix;
  std::string bytes;
  std::int64_t modified_nanoseconds = 0;
  bool executable = false;
};

/// Paths and keys are relative to the tool's directory.
class ToolRules {
 public:
  explicit ToolRules(internal::Tool row);

  [[nodiscard]] const internal::Tool& row() const { return row_; }
  [[nodiscard]] const std::string& name() const { return row_.name(); }
  [[nodiscard]] bool counts_entries() const { return !row_.counted().empty(); }

  [[nodiscard]] FileRole role_of(std::string_view path) const;
  [[nodiscard]] bool is_counted(std::string_view key) const { return counted_.matches(key); }
  /// Whether the tool finds an entry by this file, which must then come last and go first.
  [[nodiscard]] bool announces_entry(std::string_view path) const;
  /// Empty when the file has no format to be checked in.
  [[nodiscard]] std::string_view format_of(std::string_view path) const;
  [[nodiscard]] bool is_whole(const std::string& key, std::span<const EntryFile> files) const;

 private:
  /// An empty pattern matches nothing.
  class Pattern {
   public:
    explicit Pattern(const std::string& text);
    [[nodiscard]] bool matches(std::string_view path) const;
    /// The length of the first group, if that starts the path; else 0.
    [[nodiscard]] std::size_t leading_group(std::string_view path) const;

   private:
    std::shared_ptr<const re2::RE2> expression_;
  };

  internal::Tool row_;
  Pattern entry_;
  Pattern counted_;
  Pattern scratch_;
  Pattern litter_;
  Pattern written_last_;
  std::vector<Pattern> required_;
  std::vector<std::pair<std::string, Pattern>> formats_;
};

}  // namespace preheat::daemon
