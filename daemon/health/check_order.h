/// What a hook or an operator asks of a check.
#pragma once

#include <functional>
#include <string>

#include "common/deadline.h"
#include "preheat/v1/health.pb.h"

namespace preheat::daemon::health {

struct CheckOrder {
  /// Empty for an operator's check.
  std::string job_id;
  /// When it names none, an operator's check covers the node and a job's check does nothing.
  v1::GpuAssignment gpus;
  bool deep = false;
  /// Measure even where a recent pass could be reused.
  bool fresh = false;
  /// The daemon ordered this deep check itself, so its pass is no operator's word that errors are
  /// over.
  bool is_automatic = false;
  /// The configured timeout applies if it is earlier. The last 0.8 s are kept for killing children.
  Deadline deadline = Deadline::max();
  /// Called from several threads.
  std::function<bool()> cancelled = [] { return false; };

  [[nodiscard]] bool allows_reuse() const { return !fresh && !deep; }
};

}  // namespace preheat::daemon::health
