/// What earlier checks have taught: baselines, the last findings, and the passes that still count.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "daemon/health/judge.h"

namespace preheat::daemon {

/// One device's part in a check that is under way.
struct Trial {
  Subject subject;
  std::vector<Attempt> attempts;
};

/// For as long as which, and under which driver, a pass may be reused.
struct Validity {
  Deadline until;
  std::string driver;
};

class Records {
 public:
  explicit Records(v1::HealthRecords stored = {}) : stored_(std::move(stored)) {}

  /// All but the right to reuse passes, which ends with the daemon: a reboot may change anything.
  [[nodiscard]] const v1::HealthRecords& stored() const { return stored_; }
  [[nodiscard]] std::vector<v1::Gpu> roster() const;

  /// Gives `told`, or the last count that was told when this is 0, so that an operator's check
  /// does not pass a node that the prolog found short of GPUs.
  std::uint32_t remember_gres_count(std::uint32_t told);
  void forget_gres_count() { stored_.clear_gres_count(); }

  /// Remembers the node's GPUs, and forgets those that were replaced.
  void note_lineup(const Lineup& lineup);
  /// For when the GPUs cannot be counted.
  void note_blindness(const v1::Finding& finding);

  /// Siblings speak through their part in `trials`, or else through their baselines.
  [[nodiscard]] Evidence evidence_on(const Trial& trial, std::span<const Trial> trials) const;
  /// Learns from a pass and nothing else. Gives the finding back, unless a deep check's fault
  /// still stands against the device.
  [[nodiscard]] v1::Finding note(const Subject& subject, v1::Finding finding, bool deep,
                                 const Validity& validity);

  [[nodiscard]] std::optional<v1::Finding> reusable(const Subject& subject,
                                                    const std::string& driver,
                                                    Clock::time_point now) const;
  /// The last finding on each device, in the lineup's order.
  [[nodiscard]] std::vector<v1::Finding> standing() const;

  /// Forgets all about a device, and also that the node had it if it is gone.
  void forget(const Subject& subject);

 private:
  /// Null when it has none, or only that of a different kind of device.
  [[nodiscard]] const v1::DeviceRecord* record_of(const Subject& subject) const;

  v1::HealthRecords stored_;
  std::map<std::string, Validity> passes_;
};

}  // namespace preheat::daemon
