/// The directories and files that a job finds in the user's cache directory when it starts.
#pragma once

#include <string>

#include "common/file.h"
#include "preheat/internal/agent.pb.h"

namespace preheat::daemon::cache {

void make_job_directories(const internal::AgentSetup& setup, const internal::Platform& platform,
                          const std::string& job_id);

/// Indexes are not shared, and eviction takes them like any other file.
void ensure_indexes(const internal::AgentSetup& setup, const internal::Platform& platform);

/// What the job's tasks wrote to its notes file; see JobEnvironment.notes_file.
[[nodiscard]] std::string read_notes(const fs::path& file);

}  // namespace preheat::daemon::cache
