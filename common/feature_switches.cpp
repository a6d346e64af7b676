#include "common/feature_switches.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/error.h"
#include "common/text.h"

namespace preheat {

std::string_view feature_name(Feature feature) {
  constexpr std::array<std::string_view, all_features.size()> names{"caches", "sharing", "checks",
                                                                    "drain"};
  return names.at(static_cast<std::size_t>(feature));
}

Feature parse_feature(std::string_view text) {
  std::vector<std::string> names;
  for (const auto feature : all_features) {
    if (feature_name(feature) == lower_case(trim(text))) return feature;
    names.emplace_back(feature_name(feature));
  }
  fail(Fault::bad_input, "\"{}\" is not one of {}{}", text, join(names, ", "),
       suggestion(text, names));
}

bool FeatureSwitches::is_off(Feature feature) const {
  return access((directory_ / feature_name(feature)).c_str(), F_OK) == 0;
}

std::vector<std::string> FeatureSwitches::disabled() const {
  std::vector<std::string> names;
  for (const auto feature : all_features) {
    if (is_off(feature)) names.emplace_back(feature_name(feature));
  }
  return names;
}

void FeatureSwitches::set_off(Feature feature, bool off) const {
  const auto file = directory_ / feature_name(feature);
  if (off) {
    static_cast<void>(open_file(file, O_WRONLY | O_CREAT | O_NOFOLLOW, 0644));
  } else if (unlink(file.c_str()) != 0 && errno != ENOENT) {
    fail_errno("cannot remove {}", file.string());
  }
}

}  // namespace preheat
