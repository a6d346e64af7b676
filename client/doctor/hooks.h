/// Slurm's four hooks: their settings, their files, and the last run that each has recorded.
#pragma once

#include "client/doctor/hook_files.h"
#include "client/doctor/node_facts.h"
#include "client/hooks/last_run.h"

namespace preheat::client::doctor {

struct Hook {
  /// Its name is also that of the shipped script.
  Topic topic;
  /// Its key in slurm.conf.
  std::string_view key;
  /// The word after `preheat hook`.
  std::string_view word;
  /// What goes wrong without it.
  std::string_view loss;
};

inline constexpr Hook prolog{{"prolog"}, "Prolog", "prolog", "jobs get no caches and no check"};
inline constexpr Hook task_prolog{
    {"task-prolog"}, "TaskProlog", "task-prolog", "tasks never find their caches"};
inline constexpr Hook epilog{{"epilog"}, "Epilog", "epilog", "jobs' ends go unnoticed"};
inline constexpr Hook health_check{
    {"health-check"}, "HealthCheckProgram", "health", "idle GPUs are never checked"};

[[nodiscard]] Findings diagnose_hooks(NodeFacts& known);

/// A hook that has not run yet is judged by its settings and files alone.
[[nodiscard]] Findings judge_hook(const NodeFacts& known, const Hook& hook, const HookFiles& files,
                                  const std::optional<LastRun>& last_run = std::nullopt);

}  // namespace preheat::client::doctor
