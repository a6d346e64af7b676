/// The features that `preheat disable` turned off: a file each, in `<run dir>/disabled`. Hooks and
/// daemon look there each time, so a change needs neither a running daemon nor a reconfigure.
#pragma once

#include <array>
#include <string_view>

#include "common/file.h"

namespace preheat {

enum class Feature { caches, sharing, checks, drain };

inline constexpr std::array<Feature, 4> all_features{Feature::caches, Feature::sharing,
                                                     Feature::checks, Feature::drain};

[[nodiscard]] std::string_view feature_name(Feature feature);
/// Throws Fault::bad_input for an unknown name.
[[nodiscard]] Feature parse_feature(std::string_view text);

class FeatureSwitches {
 public:
  explicit FeatureSwitches(const fs::path& run_directory)
      : directory_(run_directory / "disabled") {}

  [[nodiscard]] const fs::path& directory() const { return directory_; }
  [[nodiscard]] bool is_off(Feature feature) const;
  /// The names of those that are off.
  [[nodiscard]] std::vector<std::string> disabled() const;
  /// The directory must exist.
  void set_off(Feature feature, bool off) const;

 private:
  fs::path directory_;
};

}  // namespace preheat
