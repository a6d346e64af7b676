/// Merges the job environment that the daemon prepared into a job's own variables.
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

/// First unsets what preheat set for an outer job or an earlier step, which PREHEAT_VARIABLES
/// lists. If `prepared` is empty, that is all. A variable that the user set wins. The job steers
/// the rest with PREHEAT_DISABLE, PREHEAT_WITH, PREHEAT_WITHOUT, PREHEAT_MULTI_NODE and
/// PREHEAT_NO_BIND.
[[nodiscard]] JobVariables apply_job_environment(const v1::JobEnvironment& prepared,
                                                 Environment environment);

/// Adds to the job's notes file, unless another task has added the same lines.
void append_notes(const v1::JobEnvironment& prepared, const std::string& notes);

/// Whether a launcher's variables say that the job has ranks on other nodes.
[[nodiscard]] bool spans_nodes(const Environment& environment);

/// Whether the variable is set to anything but nothing, 0, false, no or off.
[[nodiscard]] bool is_on(const Environment& environment, const std::string& name);

}  // namespace preheat::client
