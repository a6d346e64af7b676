/// Tells whether a file was written to its end. A killed writer closes its file too, so only the
/// content can say.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace preheat::daemon {

/// A file in this format is copied through SQLite, not byte by byte.
constexpr std::string_view database_format = "sqlite";

[[nodiscard]] std::vector<std::string> format_names();

/// False for an unknown format.
[[nodiscard]] bool is_complete(std::string_view format, std::string_view bytes);

}  // namespace preheat::daemon
