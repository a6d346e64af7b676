/// What is remembered between checks: baselines, the latest findings, and reusable passes.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "daemon/health/faults.h"
#include "daemon/health/gpu_list.h"
#include "daemon/health/judge.h"

namespace preheat::daemon::health {

/// One device's attempts in the current check.
struct DeviceAttempts {
  Device device;
  std::vector<Attempt> attempts;
};

/// The circumstances of a measurement.
struct Circumstances {
  /// Until when, and with which driver, a pass may be reused.
  Deadline reuse_until;
  std::string driver;
  bool deep = false;
  bool is_for_job = false;
  /// As in Software.
  std::uint64_t setup = 0;
  /// Of the GPU's PCIe link. 0 when the driver did not say.
  std::uint32_t link_lanes = 0;
};

class Records {
 public:
  explicit Records(v1::HealthRecords stored = {}) : stored_(std::move(stored)) {}

  /// Everything except which passes are reusable, because a reboot may change anything.
  [[nodiscard]] const v1::HealthRecords& stored() const { return stored_; }
  /// The GPUs that earlier checks saw, including missing ones.
  [[nodiscard]] std::vector<v1::Gpu> known_gpus() const;

  /// Returns `count`, or the last nonzero count if it is 0, so that an operator's check does not
  /// pass a node on which the prolog found too few GPUs.
  std::uint32_t remember_gres_count(std::uint32_t count);
  void forget_gres_count() { stored_.clear_gres_count(); }

  /// Remembers the node's GPUs, and forgets those that were replaced.
  void record_gpus(const GpuList& list);
  /// For when the GPUs cannot be counted. No pass is reusable afterwards.
  void record_inventory_failure(const v1::Finding& finding);

  /// A sibling's rates come from its attempts in `all`, or else from its baselines. Baselines from
  /// another version of a probe are left out.
  [[nodiscard]] Evidence evidence_on(const DeviceAttempts& own,
                                     std::span<const DeviceAttempts> all) const;
  /// Only a pass updates the baselines. Returns `finding`, or in place of a quick pass the earlier
  /// fault that only a deep check can clear.
  [[nodiscard]] v1::Finding record_measurement(const Device& device, v1::Finding finding,
                                               const Circumstances& circumstances);
  /// Takes the UUID of a GPU, which includes its partitions.
  void end_reuse(const std::string& uuid);
  /// A GPU that has passed with this build and configuration, if there is one.
  [[nodiscard]] std::optional<v1::Gpu> gpu_that_passed(std::uint64_t setup) const;
  [[nodiscard]] std::optional<v1::Finding> reusable_pass(const Device& device,
                                                         const std::string& driver,
                                                         Clock::time_point now) const;

  /// A source's findings that affect one of `devices` or the whole node.
  [[nodiscard]] std::vector<v1::Finding> source_findings(const std::string& source,
                                                         std::span<const Device> devices) const;
  /// Replaces those. A finding other than a pass or a remark ends the reuse of the affected GPUs'
  /// passes.
  void record_source_findings(const std::string& source, std::span<const Device> devices,
                              std::span<const v1::Finding> findings);
  /// Forgets the other sources, whose findings nothing could clear.
  void retain_sources(const std::function<bool(const std::string&)>& exists);

  /// The latest finding on each device in the order of the GPU list, then on links and ports.
  [[nodiscard]] std::vector<v1::Finding> latest_findings() const;

  /// Opens and closes faults by the latest findings. Returns whether that changed anything.
  bool update_faults(const HistoryUpdate& update);
  /// Fills in the first-seen times, the serial numbers and whether the node has failed before.
  void complete(std::vector<v1::Finding>& findings) const;

  /// Forgets a device's baselines and findings. If it is missing, also that the node had it.
  void forget(const Device& device);
  void forget_source_findings() { stored_.clear_sources(); }
  /// After a repair, the node's next fault is not a repeat.
  void forget_failures();

 private:
  /// Null when there is none, or only one for a different kind of device.
  [[nodiscard]] const v1::DeviceRecord* record_of(const Device& device) const;
  /// Before `complete`.
  [[nodiscard]] std::vector<v1::Finding> merged_findings() const;

  v1::HealthRecords stored_;
  std::map<std::string, Circumstances> passes_;
};

}  // namespace preheat::daemon::health
