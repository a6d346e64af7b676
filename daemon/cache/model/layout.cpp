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

std::string view_directory(std::string_view platform, std::string_view job_id) {
  return job_directory(platform, job_id) + "/view";
}

JobPath parse_job_path(std::string_view path) {
  const auto slash = path.find('/');
  if (slash == std::string_view::npos || !path.substr(slash).starts_with("/job-")) return {};
  path.remove_prefix(slash + std::string_view("/job-").size());
  const auto id = path.substr(0, path.find('/'));
  const auto rest = path.substr(id.size());
  if (id.empty()) return {};
  return {id, rest.empty(), rest == "/view" || rest.starts_with("/view/")};
}

std::vector<std::string_view> find_view_paths(std::string_view text, std::string_view platform) {
  std::vector<std::string_view> found;
  const auto start = job_directory(platform, "");
  for (auto at = text.find(start); at != std::string_view::npos; at = text.find(start, at + 1)) {
    const auto place = parse_job_path(text.substr(at, start.size() + 64));
    if (!place.is_in_view || !is_job_id(place.job_id)) continue;
    const auto view = text.substr(at, view_directory(platform, place.job_id).size());
    found.push_back(view.substr(platform.size() + 1));
  }
  return found;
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
                                   std::span<const internal::Tool> tools, const std::string& job_id,
                                   const std::set<std::string>& private_tools) {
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
    const auto own =
        tool.has_rank_bound()
            ? user_directory / view_directory(platform.name(), job_id) / lasting.filename()
            : user_directory / job_directory(platform.name(), job_id) / tool.name();
    const auto& usual = private_tools.contains(tool.name()) ? own : lasting;
    for (const auto& [variable, subdirectory] : tool.directories()) {
      const auto suffix = subdirectory.empty() ? "" : "/" + subdirectory;
      (*given.mutable_directories())[variable] = usual.string() + suffix;
      if (policy_of(tool).multi_node == ToolPolicy::MultiNode::own_directory) {
        (*given.mutable_multi_node_directories())[variable] = own.string() + suffix;
      }
    }
  }
  return environment;
}

}  // namespace preheat::daemon::cache
