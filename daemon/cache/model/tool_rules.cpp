#include "daemon/cache/model/tool_rules.h"

#include <algorithm>

#include "daemon/cache/model/formats.h"

namespace preheat::daemon::cache {

ToolRules::ToolRules(internal::Tool row)
    : row_(std::move(row)),
      entry_(row_.entry()),
      counted_(row_.counted()),
      scratch_(row_.scratch()),
      content_(row_.content()),
      touched_(row_.touched()),
      litter_(row_.litter()),
      written_last_(row_.written_last()) {
  for (const auto& pattern : row_.required()) required_.emplace_back(pattern);
  for (const auto& rule : row_.formats()) formats_.emplace_back(rule.format(), rule.pattern());
  if (row_.has_rank_bound()) rank_rules_.emplace(row_.rank_bound());
}

bool ToolRules::evicts_under_jobs() const {
  return policy().evict == ToolPolicy::Evict::one_entry &&
         (row_.has_evict_under_jobs() ? row_.evict_under_jobs() : row_.share());
}

FileRole ToolRules::role_of(std::string_view path) const {
  if (litter_.matches(path)) return {.litter = true};
  const auto key_length = entry_.leading_group(path);
  const bool is_content = key_length > 0 && !scratch_.matches(path) &&
                          (row_.content().empty() || content_.matches(path));
  return {.key_length = key_length, .scratch = !is_content, .touched = touched_.matches(path)};
}

bool ToolRules::announces_entry(std::string_view path) const {
  return !required_.empty() && required_.front().matches(path);
}

Format ToolRules::format_of(std::string_view path) const {
  for (const auto& [format, pattern] : formats_) {
    if (pattern.matches(path)) return format;
  }
  return internal::Tool::FORMAT_UNSPECIFIED;
}

bool ToolRules::is_complete_entry(const std::string& key, std::span<const EntryFile> files) const {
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
    return is_complete(format_of(key + file.suffix), file.content());
  });
}

}  // namespace preheat::daemon::cache
