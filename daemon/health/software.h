/// The node's software, as far as it decides who is to blame when a GPU's runtime cannot start.
#pragma once

#include <cstdint>

namespace preheat::daemon {
struct Config;
}

namespace preheat::daemon::health {

struct Software {
  /// A digest of this build, and of the settings with which it starts a runtime. Never 0.
  std::uint64_t setup = 0;
  bool is_booting = false;
  /// NVIDIA's driver is loaded without the module that CUDA needs.
  bool lacks_uvm = false;
};

[[nodiscard]] Software read_software(const Config& config);

}  // namespace preheat::daemon::health
