/// Carries `preheat disable` across a reboot, which empties the run directory.
#pragma once

#include "common/feature_switches.h"
#include "daemon/state/state.h"

namespace preheat::daemon {

class FeatureMemory {
 public:
  /// On the first start since the run directory was made, switches off what was off before.
  FeatureMemory(const fs::path& run_directory, State& state);

  /// Stores and logs a change.
  void update();

 private:
  FeatureSwitches switches_;
  State& state_;
  std::string remembered_;
};

}  // namespace preheat::daemon
