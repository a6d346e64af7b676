/// Applies the daemon's offer of caches to a job's own environment.
#pragma once

#include <string>

#include "common/process.h"
#include "preheat/v1/job.pb.h"

namespace preheat::client {

struct JobVariables {
  Environment environment;
  /// Lines for the job's notes file.
  std::string notes;
};

/// First withdraws what an outer job or an earlier step of ours set, which PREHEAT_VARIABLES lists,
/// so an empty offer does only that. A variable that the user set wins. The job steers the rest
/// with PREHEAT_DISABLE, PREHEAT_WITH, PREHEAT_WITHOUT, PREHEAT_MULTI_NODE and PREHEAT_NO_BIND.
[[nodiscard]] JobVariables apply_offer(const v1::JobEnvironment& offer, Environment environment);

/// Adds to the job's notes file, unless another task has said the same.
void leave_notes(const v1::JobEnvironment& offer, const std::string& notes);

/// Whether a launcher's variables say that the job has ranks on other nodes.
[[nodiscard]] bool spans_nodes(const Environment& environment);

/// Whether the variable is set to anything but nothing, 0, false, no or off.
[[nodiscard]] bool is_on(const Environment& environment, const std::string& name);

}  // namespace preheat::client
