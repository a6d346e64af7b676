/// Tells whether two jobs run the same command, and so can be compared.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace preheat::daemon::cache {

/// Leaves out the program's directory, and the values of the options that differ between the runs
/// of a sweep without changing its work, such as `--seed 3` or `lr=0.1`. Stored with entries.
[[nodiscard]] std::uint64_t command_digest(std::span<const std::string_view> arguments);

}  // namespace preheat::daemon::cache
