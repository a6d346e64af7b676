#include "common/typed.h"

#include <algorithm>
#include <span>

#include "common/error.h"
#include "common/text.h"

namespace preheat {
namespace {

struct Replacement {
  std::string_view typed;
  std::string_view plain;
};

std::string replaced(std::string_view text, std::span<const Replacement> replacements) {
  std::string result;
  while (!text.empty()) {
    const auto found = std::ranges::find_if(
        replacements, [&](const auto& each) { return text.starts_with(each.typed); });
    const bool stays = found == replacements.end();
    result += stays ? text.substr(0, 1) : found->plain;
    text.remove_prefix(stays ? 1 : found->typed.size());
  }
  return result;
}

}  // namespace

std::string plain_typing(std::string_view text) {
  static constexpr Replacement replacements[] = {
      {"\u00a0", " "}, {"\u2009", " "},  {"\u202f", " "},  {"\u3000", " "},  {"\ufeff", ""},
      {"\u200b", ""},  {"\u201c", "\""}, {"\u201d", "\""}, {"\u201e", "\""}, {"\u2018", "'"},
      {"\u2019", "'"}, {"\u2011", "-"},  {"\u2013", "-"},  {"\u2212", "-"}};
  return replaced(text, replacements);
}

std::string with_unix_line_ends(std::string_view text) {
  static constexpr Replacement replacements[] = {{"\r\n", "\n"}, {"\r", "\n"}};
  return replaced(text, replacements);
}

std::string_view with_time_unit(std::string_view text) {
  if (parse_number<double>(trim(text)).value_or(0) > 0) {
    fail(Fault::bad_input, "\"{0}\" needs a unit, as in {0}s, {0}min, {0}h or {0}d", trim(text));
  }
  return text;
}

double parse_percentage(std::string_view text) {
  const auto plain = plain_typing(text);
  const auto typed = trim(plain);
  const auto number = typed.ends_with('%')
                          ? parse_number<double>(trim(typed.substr(0, typed.size() - 1)))
                          : std::nullopt;
  if (number && *number >= 1 && *number <= 100) return *number / 100;
  fail(Fault::bad_input, "\"{}\" is not from \"1%\" to \"100%\"", text);
}

}  // namespace preheat
