/// The line with which the SPANK plugin ends a job's output.
#pragma once

#include <string>

#include "preheat/v1/job.pb.h"

namespace preheat::client {

/// Says that the node was at fault, or else, if wanted, what the job did with its caches. Empty
/// when there is nothing to say.
[[nodiscard]] std::string job_end_line(const v1::Job& job, bool wants_summary);

/// Prints that line for $SLURM_JOB_ID, as the job's user. Throws if the daemon does not respond.
[[nodiscard]] int run_job_end(bool wants_summary);

}  // namespace preheat::client
