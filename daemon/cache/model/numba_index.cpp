#include "daemon/cache/model/numba_index.h"

#include "daemon/cache/model/pickle.h"

namespace preheat::daemon::cache {

std::optional<std::string> rename_in_numba_index(
    std::string_view index, const std::map<std::string, std::string, std::less<>>& names) {
  constexpr char frame = '\x95';
  constexpr char short_string = '\x8c';
  constexpr char long_string = 'X';
  std::string renamed;
  bool has_name = false;
  const bool complete = walk_pickles(FileContent(index), [&](const PickleStep& step) {
    // A frame states a length that may change, and is optional.
    if (step.opcode == frame) return;
    const auto bytes = index.substr(step.offset, step.length);
    const auto name = step.opcode == short_string  ? names.find(bytes.substr(2))
                      : step.opcode == long_string ? names.find(bytes.substr(5))
                                                   : names.end();
    if (name == names.end()) {
      renamed += bytes;
      return;
    }
    const auto length = static_cast<std::uint32_t>(name->second.size());
    renamed += long_string;
    renamed.append(reinterpret_cast<const char*>(&length), sizeof length).append(name->second);
    has_name = true;
  });
  return complete && has_name ? std::optional(std::move(renamed)) : std::nullopt;
}

}  // namespace preheat::daemon::cache
