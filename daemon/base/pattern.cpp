#include "daemon/base/pattern.h"

#include <re2/re2.h>

#include <array>

#include "common/error.h"

namespace preheat::daemon {
namespace {

std::shared_ptr<const RE2> compile(const std::string& pattern) {
  // File names are bytes, in no particular encoding.
  RE2::Options options(RE2::Latin1);
  options.set_log_errors(false);
  options.set_dot_nl(true);
  return std::make_shared<const RE2>(pattern, options);
}

}  // namespace

void check_pattern(const std::string& pattern, int groups) {
  if (pattern.empty()) return;
  const auto expression = compile(pattern);
  if (!expression->ok()) fail(Fault::bad_input, "not a pattern: {}", expression->error());
  if (expression->NumberOfCapturingGroups() < groups) {
    fail(Fault::bad_input, "the pattern needs a (group) around the entry's key");
  }
}

Pattern::Pattern(const std::string& text) : expression_(text.empty() ? nullptr : compile(text)) {}

bool Pattern::matches(std::string_view path) const {
  return expression_ && RE2::PartialMatch({path.data(), path.size()}, *expression_);
}

std::size_t Pattern::leading_group(std::string_view path) const {
  std::array<re2::StringPiece, 2> groups;
  const bool found = expression_ && expression_->Match({path.data(), path.size()}, 0, path.size(),
                                                       RE2::ANCHOR_START, groups.data(), 2);
  return found && groups[1].data() == path.data() ? groups[1].size() : 0;
}

}  // namespace preheat::daemon
