#include "daemon/health/software.h"

#include "common/digest.h"
#include "common/installation.h"
#include "daemon/base/children.h"
#include "daemon/health/reading.h"

namespace preheat::daemon::health {

Software read_software(const Config& config) {
  std::error_code ignored;
  auto setup =
      fmt::format("{}\n{}\n{}\n", version(), config.inventory.nvml_library, config.sysfs.string());
  std::vector files{sibling_program("preheat-bench")};
  for (const auto& name : names_in(module_directory())) files.push_back(module_directory() / name);
  for (const auto& file : files) {
    setup += fmt::format("{} {} {}\n", file.string(), fs::file_size(file, ignored),
                         fs::last_write_time(file, ignored).time_since_epoch().count());
  }
  for (const auto& [name, value] : child_environment())
    setup += fmt::format("{}={}\n", name, value);
  return {.setup = digest(setup) | 1,
          .is_booting = is_booting(config.check),
          .lacks_uvm = fs::exists(config.sysfs / "module/nvidia", ignored) &&
                       !fs::exists(config.sysfs / "module/nvidia_uvm", ignored)};
}

}  // namespace preheat::daemon::health
