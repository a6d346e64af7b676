/// What a check is to cover, by its order and one look at the inventory.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/health/lineup.h"
#include "daemon/inventory/monitor.h"

namespace preheat::daemon {

struct CheckOrder {
  /// Empty for an operator's check.
  std::string job_id;
  /// When it names none, an operator's check covers the node and a job's check does nothing.
  v1::GpuAssignment gpus;
  bool deep = false;
  /// Measure even where a recent pass could be reused.
  bool fresh = false;
  /// The configured time-out applies when it comes first. The last 0.8 s are kept for killing.
  Deadline deadline = Deadline::max();
  /// Asked from several threads.
  std::function<bool()> cancelled = [] { return false; };
};

struct Survey {
  /// Absent when the GPUs cannot be counted.
  std::optional<Lineup> lineup;
  /// The devices to measure. The CPU is one only on a node that neither has nor lacks a GPU.
  std::vector<Subject> subjects;
  /// What is known without measuring: GPUs that are missing, or why none can be checked.
  std::vector<v1::Finding> findings;
  /// An operator's mistake.
  std::string refusal;
};

[[nodiscard]] Survey survey_node(const CheckOrder& order, const NodeInventory& inventory,
                                 std::vector<v1::Gpu> roster, const Config& config);

/// A finding on no GPU in particular.
[[nodiscard]] v1::Finding could_not_tell(const std::string& why);

}  // namespace preheat::daemon
