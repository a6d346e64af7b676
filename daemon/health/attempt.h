/// One attempt to measure one device, in children that may hang.
#pragma once

#include <functional>

#include "daemon/config/config.h"
#include "daemon/health/judge.h"
#include "daemon/health/occupancy.h"

namespace preheat::daemon {

struct AttemptPlan {
  std::string job_id;
  bool deep = false;
  /// A second attempt takes more samples, and asks the driver for causes under load.
  bool is_second = false;
  /// Nothing runs past this. Killing what does takes up to `clearing_time` more.
  Deadline stop_at;
  /// How long a GPU with work to do may be silent.
  Clock::duration patience{};
  std::function<bool()> cancelled;
};

constexpr auto clearing_time = 800ms;

/// Touches the device only while nobody else has it, and has left it on return. Never throws.
[[nodiscard]] Attempt attempt_to_measure(const Subject& subject, const AttemptPlan& plan,
                                         const Config& config, Occupancy& occupancy);

}  // namespace preheat::daemon
