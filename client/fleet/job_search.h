/// Finds a job's record on each of its nodes.
#pragma once

#include "client/fleet/fleet.h"
#include "common/process.h"

namespace preheat::client {

struct JobQuery {
  std::string id;
  /// One task of an array has the array's own number, which otherwise stands for all of its tasks.
  bool is_one_task = false;
};

/// The job that a process with this environment runs in.
[[nodiscard]] std::optional<JobQuery> surrounding_job(const Environment& environment);

/// Slurm says which nodes those are, unless the fleet is named. This node is asked through its
/// socket, so a job that ran here alone needs neither Slurm nor the TCP listener.
[[nodiscard]] v1::JobReport find_job(const JobQuery& query, Fleet fleet);

/// Each job in turn, with the nodes that have equal records grouped together.
[[nodiscard]] std::string render_job_report(const v1::JobReport& report);

}  // namespace preheat::client
