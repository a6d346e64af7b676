/// Tells a graph that may be right for one rank only from one that is safe for all.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "daemon/base/pattern.h"
#include "preheat/internal/tool.pb.h"

namespace preheat::daemon::cache {

/// A tool's `rank_bound` table. Paths are relative to the tool's directory.
class RankRules {
 public:
  /// Reasons beside those that the table names.
  static constexpr const char* unrecognized = "unrecognized";
  static constexpr const char* unreadable = "unreadable";

  /// What a file has shown so far.
  struct Findings {
    bool has_expected_text = false;
    std::string mark;
  };

  explicit RankRules(const internal::Tool::RankBound& table);

  /// Whether the file is safe whatever it holds, so that running jobs may share its directory.
  [[nodiscard]] bool is_shared(std::string_view path) const { return shared_.matches(path); }
  [[nodiscard]] bool remembers_path(std::string_view path) const {
    return remembers_path_.matches(path);
  }
  /// Changes with the rules, and then files are searched again.
  [[nodiscard]] std::uint64_t digest() const { return digest_; }

  /// For each piece of a file. The pieces must overlap by more than the length of a mark.
  void search(std::string_view piece, Findings& findings) const;
  /// Why the file is bound to a rank, or nothing.
  [[nodiscard]] std::string reason(std::string_view path, const Findings& findings) const;

 private:
  Pattern shared_;
  Pattern graphs_;
  Pattern expected_;
  Pattern remembers_path_;
  /// Most files have no mark, and this tells so in one pass.
  Pattern any_mark_;
  std::map<std::string, Pattern> marks_;
  std::uint64_t digest_;
};

}  // namespace preheat::daemon::cache
