/// Finds out which jobs have begun to use a GPU, with no help from the job.
#pragma once

#include <set>
#include <span>
#include <string>

namespace preheat::daemon::cache {

/// The variable by which a process is known as a job's.
constexpr std::string_view job_variable = "PREHEAT_JOB_ID";

/// The jobs of this user in which some process has one of the device files open.
[[nodiscard]] std::set<std::string> jobs_using(std::span<const std::string> device_files);

}  // namespace preheat::daemon::cache
