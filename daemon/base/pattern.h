/// Regular expressions for the paths of cache files.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace preheat::daemon {

/// Throws Fault::bad_input unless the pattern is empty, or RE2 with at least `groups` groups.
void check_pattern(const std::string& pattern, int groups);

/// An empty pattern matches nothing. Copies share the compiled form, and any thread may use it.
class Pattern {
 public:
  explicit Pattern(const std::string& text);
  [[nodiscard]] bool matches(std::string_view path) const;
  /// The length of the first group, if that starts the path; else 0.
  [[nodiscard]] std::size_t leading_group(std::string_view path) const;

 private:
  std::shared_ptr<const re2::RE2> expression_;
};

}  // namespace preheat::daemon
