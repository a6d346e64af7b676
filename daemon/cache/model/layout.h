/// The names inside a user's cache directory: `<platform>/<tool>[-<driver>]/` for each tool, and
/// `<platform>/job-<id>/` for what belongs to one job.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/file.h"
#include "preheat/internal/tool.pb.h"
#include "preheat/v1/job.pb.h"

namespace preheat::daemon::cache {

[[nodiscard]] std::string tool_directory(const internal::Platform& platform,
                                         const internal::Tool& tool);
[[nodiscard]] std::string job_directory(std::string_view platform, std::string_view job_id);
[[nodiscard]] std::string notes_file(std::string_view platform, std::string_view job_id);

/// Job ids become file names, so they hold only letters, digits, _ and -.
[[nodiscard]] bool is_job_id(std::string_view text);

[[nodiscard]] v1::JobEnvironment job_environment(const fs::path& user_directory,
                                                 const internal::Platform& platform,
                                                 std::span<const internal::Tool> tools,
                                                 const std::string& job_id);

}  // namespace preheat::daemon::cache
