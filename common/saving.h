/// Adds up and describes estimates of the time that jobs saved.
#pragma once

#include <algorithm>
#include <string>

#include <fmt/core.h>

#include "common/units.h"
#include "preheat/v1/cache.pb.h"

namespace preheat {

/// Adds another job's.
inline void add_to(v1::Saving& sum, const v1::Saving& more) {
  sum.set_seconds(sum.seconds() + more.seconds());
  if (more.has_gpu_seconds()) sum.set_gpu_seconds(sum.gpu_seconds() + more.gpu_seconds());
}

/// Adds another node's of the same job. Its nodes run side by side, and wait for the slowest.
inline void add_node_to(v1::Saving& job, const v1::Saving& node) {
  const double least = std::min(job.seconds(), node.seconds());
  add_to(job, node);
  job.set_seconds(least);
}

/// "200.0 GPU-seconds", "12.5 GPU-hours".
[[nodiscard]] inline std::string format_gpu_time(double seconds) {
  return seconds < 3600 ? fmt::format("{:.1f} GPU-seconds", seconds)
                        : fmt::format("{:.1f} GPU-hours", seconds / 3600);
}

/// "25.0 s", or "25.0 s (200.0 GPU-seconds)".
[[nodiscard]] inline std::string describe_saving(const v1::Saving& saving) {
  auto text = format_seconds(saving.seconds());
  if (saving.has_gpu_seconds()) text += " (" + format_gpu_time(saving.gpu_seconds()) + ")";
  return text;
}

}  // namespace preheat
