/// Chooses between ways to do the same work by measuring them, and remembers the choice.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "common/units.h"

namespace preheat::kernels::run {

/// PREHEAT_TUNING_DIR, or else the user's cache directory. Nothing when there is neither.
[[nodiscard]] std::optional<std::filesystem::path> tuning_directory();

/// The index of the choice that is remembered for `key`, or else of the one that `measure`
/// finds fastest. If the file is damaged or cannot be written, it only measures again.
[[nodiscard]] std::size_t choose_fastest(const std::optional<std::filesystem::path>& directory,
                                         const std::string& key,
                                         std::span<const std::string> choices,
                                         const std::function<Seconds(std::size_t)>& measure);

}  // namespace preheat::kernels::run
