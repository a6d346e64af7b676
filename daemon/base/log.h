/// The daemon's log: one line for each event, on stderr.
#pragma once

#include <string_view>

#include <fmt/core.h>

namespace preheat::daemon {

enum class Severity { info, warning };

/// Control characters are replaced, so no caller's text can forge a line.
void write_log(Severity severity, std::string_view message);

template <typename... Arguments>
void log_info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(Severity::info, fmt::format(format, std::forward<Arguments>(arguments)...));
}

template <typename... Arguments>
void log_warning(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(Severity::warning, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace preheat::daemon
