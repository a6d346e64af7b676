/// The names inside a user's cache directory: `<platform>/<tool>[-<driver>]/` for each tool, and
/// `<platform>/job-<id>/` for what belongs to one job.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/file.h"
#include "preheat/internal/tool.pb.h"
#include "preheat/v1/job.pb.h"

namespace preheat::daemon::cache {

[[nodiscard]] std::string tool_directory(const internal::Platform& platform,
                                         const internal::Tool& tool);
[[nodiscard]] std::string job_directory(std::string_view platform, std::string_view job_id);
/// Holds the job's directory for each tool with rank-bound graphs, or leads to the lasting ones.
[[nodiscard]] std::string view_directory(std::string_view platform, std::string_view job_id);
[[nodiscard]] std::string notes_file(std::string_view platform, std::string_view job_id);

struct JobPath {
  /// Empty when the path is in no job's directory.
  std::string_view job_id;
  bool is_job_directory = false;
  bool is_in_view = false;
};
[[nodiscard]] JobPath parse_job_path(std::string_view path);

/// Each `job-<id>/view` in the text that is part of a path below this platform's directory.
[[nodiscard]] std::vector<std::string_view> find_view_paths(std::string_view text,
                                                            std::string_view platform);

/// Job ids become file names, so they hold only letters, digits, _ and -.
[[nodiscard]] bool is_job_id(std::string_view text);

/// For the `private_tools`, even a job on one node gets a directory of its own.
[[nodiscard]] v1::JobEnvironment job_environment(const fs::path& user_directory,
                                                 const internal::Platform& platform,
                                                 std::span<const internal::Tool> tools,
                                                 const std::string& job_id,
                                                 const std::set<std::string>& private_tools = {});

}  // namespace preheat::daemon::cache
