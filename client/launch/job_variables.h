/// Merges the job environment that the daemon prepared into a job's own variables.
#pragma once

#include <string>
#include <vector>

#include "common/process.h"
#include "preheat/v1/job.pb.h"

namespace preheat::client {

struct JobVariables {
  Environment environment;
  /// Lines for the job's notes file.
  std::string notes;
  /// For the user.
  std::vector<std::string> warnings;
};

/// First unsets what preheat set for an outer job or an earlier step, which PREHEAT_VARIABLES
/// lists. If `prepared` is empty, that is all. A variable that the user set wins. The job steers
/// the rest with PREHEAT_DISABLE, PREHEAT_WITH, PREHEAT_WITHOUT, PREHEAT_MULTI_NODE and
/// PREHEAT_NO_BIND.
[[nodiscard]] JobVariables apply_job_environment(const v1::JobEnvironment& prepared,
                                                 Environment environment);

/// Whether the job spans nodes, and is unmanaged here though it may be managed on the others.
[[nodiscard]] bool needs_fallback_directory(const v1::JobEnvironment& prepared,
                                            const Environment& environment);
/// Points Inductor, vLLM and Helion below `directory`, unless the job has chosen otherwise.
void use_fallback_directory(const fs::path& directory, Environment& environment);

/// Adds to the job's notes file, unless another task has added the same lines.
void append_notes(const v1::JobEnvironment& prepared, const std::string& notes);

/// Whether a launcher's variables, or PREHEAT_MULTI_NODE, say that the job has ranks on other
/// nodes. PREHEAT_MULTI_NODE=0 does not overrule a launcher here.
[[nodiscard]] bool spans_nodes(const Environment& environment);

/// Whether the variable is set to anything but nothing, 0, false, no or off.
[[nodiscard]] bool is_on(const Environment& environment, const std::string& name);

}  // namespace preheat::client
