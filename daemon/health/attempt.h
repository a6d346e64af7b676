/// One attempt to measure one device, in children that may hang.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/health/judge.h"
#include "daemon/health/occupancy.h"

namespace preheat::daemon::health {

struct AttemptPlan {
  std::string job_id;
  bool deep = false;
  /// A second attempt takes more samples, and reads the throttle reasons under load.
  bool is_second = false;
  /// Nothing runs past this. Killing a child that still does takes up to `time_to_kill_children`
  /// more.
  Deadline stop_at;
  /// How long a GPU with work to do may go without reporting progress.
  Clock::duration stall_timeout{};
  std::function<bool()> cancelled;
  /// With any, the attempt uses them too, and measures only the copies between all of them.
  std::vector<Device> peers;
  /// By UUID, from a reading just before. It saves asking the driver again about an idle GPU.
  std::map<std::string, internal::GpuCondition> conditions;
  /// Only start the runtime. That makes no context, so the GPU may be a job's.
  bool start_only = false;
};

constexpr auto time_to_kill_children = 800ms;

/// Uses the device only while nobody else does, and has released it on return. Never throws.
[[nodiscard]] Attempt attempt_to_measure(const Device& device, const AttemptPlan& plan,
                                         const Config& config, Occupancy& occupancy);

}  // namespace preheat::daemon::health
