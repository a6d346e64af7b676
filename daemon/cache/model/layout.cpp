#include "daemon/cache/model/layout.h"

#include <algorithm>

#include <fmt/core.h>

#include "daemon/cache/model/tool_policy.h"

namespace preheat::daemon::cache {

std::string tool_directory(const internal::Platform& platform, const internal::Tool& tool) {
  const bool versioned = tool.per_driver() && !platform.driver().empty();
  return fmt::format("{}/{}{}", platform.name(), tool.name(),
                     versioned ? "-" + platform.driver() : "");
}

std::string job_directory(std::string_view platform, std::string_view job_id) {
  return fmt::format("{}/job-{}", platform, job_id);
}

std::string notes_file(std::string_view platform, std::string_view job_id) {
  return job_directory(platform, job_id) + "/notes.txt";
}

bool is_job_id(std::string_view text) {
  return !text.empty() && text.size() <= 40 && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  });
}

v1::JobEnvironment job_environment(const fs::path& user_directory,
                                   const internal::Platform& platform,
                                   std::span<const internal::Tool> tools,
                                   const std::string& job_id) {
  v1::JobEnvironment environment;
  environment.set_job_id(job_id);
  environment.set_user_directory(user_directory);
  environment.set_notes_file(user_directory / notes_file(platform.name(), job_id));
  for (const auto& tool : tools) {
    auto& given = *environment.add_tools();
    given.set_tool(tool.name());
    given.set_opt_in(tool.opt_in());
    given.set_single_node(tool.single_node());
    *given.mutable_settings() = tool.settings();
    const auto lasting = user_directory / tool_directory(platform, tool);
    const auto fresh = user_directory / job_directory(platform.name(), job_id) / tool.name();
    for (const auto& [variable, subdirectory] : tool.directories()) {
      const auto suffix = subdirectory.empty() ? "" : "/" + subdirectory;
      (*given.mutable_directories())[variable] = lasting.string() + suffix;
      if (policy_of(tool).multi_node == ToolPolicy::MultiNode::empty_cache) {
        (*given.mutable_multi_node_directories())[variable] = fresh.string() + suffix;
      }
    }
  }
  return environment;
}

}  // namespace preheat::daemon::cache
