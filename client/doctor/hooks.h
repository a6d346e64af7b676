/// Slurm's four hooks: whether each one leads to preheat, directly or through a site's scripts.
#pragma once

#include "client/doctor/examination.h"
#include "client/doctor/hook_trail.h"

namespace preheat::client::doctor {

struct Hook {
  /// Also the name of its script.
  Topic topic;
  /// In slurm.conf.
  std::string_view key;
  /// After `preheat hook`.
  std::string_view word;
  /// What is lost without it.
  std::string_view loss;
};

inline constexpr Hook prolog{{"prolog"}, "Prolog", "prolog", "jobs get no caches and no check"};
inline constexpr Hook task_prolog{
    {"task-prolog"}, "TaskProlog", "task-prolog", "tasks never find their caches"};
inline constexpr Hook epilog{{"epilog"}, "Epilog", "epilog", "jobs' ends go unnoticed"};
inline constexpr Hook health_check{
    {"health-check"}, "HealthCheckProgram", "health", "idle GPUs are never checked"};

[[nodiscard]] Findings examine_hooks(Known& known);

/// `trail` is what was found from the programs that slurm.conf names for the hook.
[[nodiscard]] Findings judge_hook(const Known& known, const Hook& hook, const Trail& trail);

}  // namespace preheat::client::doctor
