/// Keeps the node's inventory current, through helpers that may hang.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/guarded.h"
#include "daemon/base/worker.h"
#include "daemon/config/config.h"
#include "preheat/internal/tool.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::daemon {

/// The outcome of the last reading of one source of devices.
struct SourceReading {
  std::string name;
  bool succeeded = false;
  double seconds = 0;
  double finished_at_unix_seconds = 0;
};

struct NodeInventory {
  /// Only the GPUs whose source responded the last time: nothing here is stale.
  std::vector<v1::Gpu> gpus;
  v1::UnlistedGpus unlisted;
  v1::Cpu cpu;
  std::vector<std::string> problems;
  std::vector<SourceReading> readings;
  /// Stays as it was while a source fails, so that jobs keep their paths. Absent until all have
  /// responded once.
  std::optional<internal::Platform> platform;
};

class InventoryMonitor {
 public:
  InventoryMonitor();

  /// Applies from the next reading on. Must be called before the first.
  void configure(const Config& config);

  /// Never waits for a device.
  [[nodiscard]] NodeInventory current() const;
  /// Reads the devices again. At the deadline it returns the last reading instead.
  [[nodiscard]] NodeInventory fresh(Deadline deadline);

 private:
  struct Source {
    SourceReading reading;
    /// From the last time that it responded.
    std::optional<v1::Inventory> inventory;
    std::string failure = "it has not responded yet";
  };

  struct Settings {
    fs::path sysfs;
    InventoryConfig inventory;
  };

  Deadline read(Guarded<Source>& source, const std::string& name);

  Guarded<Settings> settings_;
  Guarded<Source> host_;
  Guarded<Source> nvidia_;
  Worker host_reader_;
  Worker nvidia_reader_;
};

}  // namespace preheat::daemon
