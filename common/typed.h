/// Normalizes text that was typed by hand, pasted from a web page or saved on another system.
#pragma once

#include <string>
#include <string_view>

namespace preheat {

/// Replaces typographic spaces, quotes and dashes with ASCII ones, and removes invisible marks.
[[nodiscard]] std::string plain_typing(std::string_view text);

/// Every kind of line end becomes "\n".
[[nodiscard]] std::string with_unix_line_ends(std::string_view text);

/// Returns `text`, but throws Fault::bad_input for a number without a unit, other than 0. Use it
/// where people would mean a bare number as minutes or days, and not as seconds.
[[nodiscard]] std::string_view with_time_unit(std::string_view text);

/// 0.1 for "10%". Throws Fault::bad_input unless it is from 1% to 100%.
[[nodiscard]] double parse_percentage(std::string_view text);

}  // namespace preheat
