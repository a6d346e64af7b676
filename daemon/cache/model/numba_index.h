/// Changes the names of the data files in one of Numba's index files.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace preheat::daemon::cache {

/// `names` maps old names to new ones. Nothing unless the index is a complete pickle that has at
/// least one of them.
[[nodiscard]] std::optional<std::string> rename_in_numba_index(
    std::string_view index, const std::map<std::string, std::string, std::less<>>& names);

}  // namespace preheat::daemon::cache
