/// Finds the tool, and the entry, that a path in a user's cache directory belongs to.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "daemon/cache/model/tool_rules.h"

namespace preheat::daemon::cache {

/// Paths and keys are relative to the user's directory.
struct Location {
  /// Null outside any known tool's directory.
  const ToolRules* tool = nullptr;
  /// The rest of the path, below the tool's directory.
  std::string_view inside;
};

struct Membership {
  /// A file that is part of no entry is its own key, so that it can be evicted too.
  std::string_view key;
  FileRole role;
};

class ToolSet {
 public:
  ToolSet(const google::protobuf::RepeatedPtrField<internal::Tool>& tools,
          const internal::Platform& platform);

  void set_platform(const internal::Platform& platform);
  [[nodiscard]] const internal::Platform& platform() const { return platform_; }
  [[nodiscard]] const std::map<std::string, ToolRules, std::less<>>& tools() const {
    return tools_;
  }

  [[nodiscard]] Location locate(std::string_view path) const;
  [[nodiscard]] Membership membership(std::string_view path) const;

  /// Whether jobs that start now get this path, as against those of another platform or driver.
  [[nodiscard]] bool is_current(std::string_view path) const;

 private:
  std::map<std::string, ToolRules, std::less<>> tools_;
  internal::Platform platform_;
  /// By the name of the tool.
  std::map<std::string, std::string> current_directories_;
};

}  // namespace preheat::daemon::cache
