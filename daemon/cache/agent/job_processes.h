/// Finds the processes of this user's jobs, and how much each has computed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/cache/model/busy_clock.h"

namespace preheat::daemon::cache {

using ProcessesByJob = std::map<std::string, std::vector<JobProcess>>;

/// Reads /proc, where a stuck process can block the reader. A process belongs to the job that its
/// environment names, or else to its parent's.
[[nodiscard]] ProcessesByJob read_job_processes();

}  // namespace preheat::daemon::cache
