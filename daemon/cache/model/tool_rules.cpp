#include "daemon/cache/model/tool_rules.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "common/error.h"
#include "daemon/cache/model/formats.h"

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

ToolRules::Pattern::Pattern(const std::string& text)
    : expression_(text.empty() ? nullptr : compile(text)) {}

bool ToolRules::Pattern::matches(std::string_view path) const {
  return expression_ && RE2::PartialMatch({path.data(), path.size()}, *expression_);
}

std::size_t ToolRules::Pattern::leading_group(std::string_view path) const {
  std::array<re2::StringPiece, 2> groups;
  const bool found = expression_ && expression_->Match({path.data(), path.size()}, 0, path.size(),
                                                       RE2::ANCHOR_START, groups.data(), 2);
  return found && groups[1].data() == path.data() ? groups[1].size() : 0;
}

ToolRules::ToolRules(internal::Tool row)
    : row_(std::move(row)),
      entry_(row_.entry()),
      counted_(row_.counted()),
      scratch_(row_.scratch()),
      litter_(row_.litter()),
      written_last_(row_.written_last()) {
  for (const auto& pattern : row_.required()) required_.emplace_back(pattern);
  for (const auto& [format, pattern] : row_.formats()) formats_.emplace_back(format, pattern);
}

FileRole ToolRules::role_of(std::string_view path) const {
  if (litter_.matches(path)) return {.litter = true};
  const auto key_length = entry_.leading_group(path);
  return {.key_length = key_length, .scratch = key_length == 0 || scratch_.matches(path)};
}

bool ToolRules::announces_entry(std::string_view path) const {
  return !required_.empty() && required_.front().matches(path);
}

std::string_view ToolRules::format_of(std::string_view path) const {
  for (const auto& [format, pattern] : formats_) {
    if (pattern.matches(path)) return format;
  }
  return {};
}

bool ToolRules::is_whole(const std::string& key, std::span<const EntryFile> files) const {
  if (files.empty()) return false;
  const auto has_file = [&](const Pattern& pattern, std::int64_t modified_since) {
    return std::ranges::any_of(files, [&](const EntryFile& file) {
      return file.modified_nanoseconds >= modified_since && pattern.matches(key + file.suffix);
    });
  };
  const auto is_there = [&](const Pattern& pattern) { return has_file(pattern, INT64_MIN); };
  if (!std::ranges::all_of(required_, is_there)) return false;
  const auto newest = std::ranges::max_element(files, {}, &EntryFile::modified_nanoseconds);
  if (!row_.written_last().empty() && !has_file(written_last_, newest->modified_nanoseconds)) {
    return false;
  }
  return std::ranges::all_of(files, [&](const EntryFile& file) {
    const auto format = format_of(key + file.suffix);
    return format.empty() || is_complete(format, file.bytes);
  });
}

}  // namespace preheat::daemon
