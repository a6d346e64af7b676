/// The directories and files that a job finds in the user's cache directory when it starts.
#pragma once

#include <map>
#include <string>

#include "common/file.h"
#include "preheat/internal/agent.pb.h"

namespace preheat::daemon::cache {

/// Where the agent's own files are: beside the watched tree, on the same file system. Only a
/// request makes it, so that nothing reappears under somebody who is emptying the storage.
[[nodiscard]] fs::path private_directory(const fs::path& user_directory);
void make_private_directory(const fs::path& user_directory);
/// In one rename, so that a kill cannot leave half of a tree in sight.
bool move_to_trash(const fs::path& user_directory, const std::string& path);

/// Whatever an earlier job has put in the place of a directory is removed. Returns the reason for
/// each tool whose directory could not be made.
[[nodiscard]] std::map<std::string, std::string> make_job_directories(
    const internal::AgentSetup& setup, const internal::Platform& platform,
    const std::string& job_id);

/// Indexes are not shared, and eviction takes them like any other file.
void ensure_indexes(const internal::AgentSetup& setup, const internal::Platform& platform);

/// The tasks of a heterogeneous job make a link to its directory. Removes those that lead nowhere.
void remove_stale_job_links(const fs::path& user_directory, const std::string& platform);

/// What the job's tasks wrote to its notes file; see JobEnvironment.notes_file.
[[nodiscard]] std::string read_notes(const fs::path& file);

}  // namespace preheat::daemon::cache
