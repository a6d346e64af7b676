/// Resolves the GPU names of a job or an operator to the node's GPUs.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/health/gpu_list.h"

namespace preheat::daemon::health {

/// The names in the more reliable of an assignment's two lists. Empty when it has no GPU.
[[nodiscard]] std::vector<std::string> gpu_names(const v1::GpuAssignment& assignment);

/// Who wrote the names. Slurm's indices count its GRES; an operator's are those in the findings.
enum class Naming {
  slurm,
  /// For all of Slurm's jobs together. The index of a MIG slice then selects its GPU's slices.
  slurm_node,
  operator_given,
};

/// Accepts indices, ranges, UUIDs or unique prefixes of them, and device files. Returns each GPU
/// once. Throws Fault::bad_input rather than guess, because a guess could be another job's GPU.
[[nodiscard]] std::vector<Device> select_gpus(std::span<const std::string> names, Naming naming,
                                              const GpuList& list, const CheckConfig& config);

}  // namespace preheat::daemon::health
