#include "daemon/cache/model/command_digest.h"

#include <utility>

#include "common/digest.h"
#include "daemon/base/pattern.h"

namespace preheat::daemon::cache {

std::uint64_t command_digest(std::span<const std::string_view> arguments) {
  static const Pattern incidental(
      "(^|[-_.])(seed|lr|learning.rate|weight.decay|rank|port|addr|endpoint|(rdzv|run|job).id|"
      "(run|job|exp|experiment).name|(out|output|log|logging|save)(.?(dir|file|path))?)$");
  if (arguments.empty()) return 0;
  auto sum = digest(arguments[0].substr(arguments[0].rfind('/') + 1));
  bool is_value = false;
  for (const auto argument : arguments.subspan(1)) {
    if (std::exchange(is_value, false) && !argument.starts_with('-')) continue;
    const auto name = argument.substr(0, argument.find('='));
    const bool has_value = name.size() < argument.size();
    // A shell's script is one argument, and no option.
    const bool is_incidental = (has_value || name.starts_with('-')) &&
                               argument.find(' ') == std::string_view::npos &&
                               incidental.matches(name);
    is_value = is_incidental && !has_value;
    sum = digest(is_incidental ? name : argument, sum);
  }
  return sum;
}

}  // namespace preheat::daemon::cache
