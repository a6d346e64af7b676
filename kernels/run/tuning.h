/// Chooses between ways to do the same work by measuring them, and remembers the choice.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "common/units.h"

namespace preheat::kernels {

/// PREHEAT_TUNING_DIR, or else the user's cache directory. Nothing when there is neither.
[[nodiscard]] std::optional<std::filesystem::path> tuning_directory();

/// The index of the choice that is remembered for `situation`, or else of the one that `measure`
/// finds fastest. Memory that is damaged or cannot be written only costs the measurement.
[[nodiscard]] std::size_t choose_fastest(const std::optional<std::filesystem::path>& directory,
                                         const std::string& situation,
                                         std::span<const std::string> choices,
                                         const std::function<Seconds(std::size_t)>& measure);

}  // namespace preheat::kernels
