/// Keeps the sources' findings current between checks, also while jobs run.
#pragma once

#include <atomic>
#include <functional>

#include "daemon/base/worker.h"
#include "daemon/health/evidence_source.h"
#include "daemon/inventory/monitor.h"

namespace preheat::daemon::health {

/// One thread follows the kernel's log and another asks the driver, since that may hang just when
/// the log has something to say.
class Listener {
 public:
  /// `on_findings` is called after each update of `records`, from either thread.
  Listener(const Config& config, InventoryMonitor& inventory, const Occupancy& occupancy,
           Guarded<Records>& records, EvidenceSources& sources, std::function<void()> on_findings);
  /// Cancels a reading that is under way.
  ~Listener() { stopping_ = true; }

  /// Asks the driver again at once, and waits for the findings until the deadline or `cancelled`.
  void read_now(Deadline deadline, const std::function<bool()>& cancelled);
  /// Waits until the deadline for what the kernel has logged by now.
  void catch_up(Deadline deadline) { log_follower_.wait(log_follower_.request(), deadline); }

 private:
  Deadline follow_log();
  Deadline read_driver();
  /// Asks the sources about every GPU, without a new reading.
  void update_findings();
  [[nodiscard]] std::vector<Device> all_gpus() const;

  const Config& config_;
  InventoryMonitor& inventory_;
  const Occupancy& occupancy_;
  Guarded<Records>& records_;
  EvidenceSources& sources_;
  std::function<void()> on_findings_;
  std::atomic<bool> stopping_ = false;
  /// These two are the log's thread's. A flood asks for no more readings than a trickle.
  Deadline next_update_;
  Deadline next_extra_reading_;
  Worker reader_;
  Worker log_follower_;
};

}  // namespace preheat::daemon::health
