#include "daemon/cache/model/layout.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/digest.h"
#include "common/text.h"

namespace preheat::daemon {
namespace {

/// "NVIDIA H100 80GB HBM3" becomes "nvidia-h100-80gb-hbm3".
std::string slug(std::string_view text, std::string_view also_kept = "") {
  std::string kept;
  for (const char letter : lower_case(text)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
        also_kept.find(letter) != std::string_view::npos) {
      kept += letter;
    } else if (!kept.empty() && !kept.ends_with('-')) {
      kept += '-';
    }
  }
  return kept.ends_with('-') ? kept.substr(0, kept.size() - 1) : kept;
}

}  // namespace

internal::Platform platform_of(std::span<const v1::Gpu> gpus, const v1::Cpu& cpu) {
  constexpr std::size_t longest_models = 64;
  internal::Platform platform;
  std::set<std::string> models;
  for (const auto& gpu : gpus) {
    models.insert(slug(gpu.model()));
    if (gpu.vendor() == v1::NVIDIA) platform.set_driver(slug(gpu.driver(), "."));
  }
  auto name = models.empty() ? "cpu" : join(std::vector(models.begin(), models.end()), "_");
  if (name.size() > longest_models) name = fmt::format("mixed-{:016x}", digest(name));
  platform.set_name(name + "_" + slug(cpu.instruction_set(), "_"));
  return platform;
}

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
    *given.mutable_settings() = tool.settings();
    const auto lasting = user_directory / tool_directory(platform, tool);
    const auto fresh = user_directory / job_directory(platform.name(), job_id) / tool.name();
    for (const auto& [variable, subdirectory] : tool.directories()) {
      const auto suffix = subdirectory.empty() ? "" : "/" + subdirectory;
      (*given.mutable_directories())[variable] = lasting.string() + suffix;
      if (tool.lockstep()) {
        (*given.mutable_multi_node_directories())[variable] = fresh.string() + suffix;
      }
    }
  }
  return environment;
}

}  // namespace preheat::daemon
