/// A heterogeneous job as its tasks see it. Each component has an id of its own in the prolog, and
/// the tasks of a step across components all get the first one's.
#pragma once

#include <string>
#include <vector>

#include "common/process.h"
#include "preheat/v1/job.pb.h"

namespace preheat::client {

/// The ids of the components, in order. None for any other job, even if it has inherited the
/// variables of one.
[[nodiscard]] std::vector<std::string> component_ids(const Environment& environment);

/// The id under which the prolog ran on this node. Empty without a valid SLURM_JOB_ID.
[[nodiscard]] std::string local_job_id(const fs::path& run_directory,
                                       const Environment& environment);

/// Names the job's own directories through a link that has the same name on all of its nodes. If
/// the link cannot be made, they keep the component's name.
void use_common_job_directory(v1::JobEnvironment& job, const std::string& first_component);

}  // namespace preheat::client
