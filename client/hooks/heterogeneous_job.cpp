#include "client/hooks/heterogeneous_job.h"

#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client {
namespace {

std::string job_id_in(const Environment& environment, const std::string& variable) {
  const auto id = parse_number<std::uint32_t>(value_of(environment, variable));
  return id ? std::to_string(*id) : "";
}

}  // namespace

std::vector<std::string> component_ids(const Environment& environment) {
  // An srun that makes the allocation itself sets only the older names.
  for (const char* prefix : {"SLURM_JOB_ID_HET_GROUP_", "SLURM_JOB_ID_PACK_GROUP_"}) {
    std::vector<std::string> ids;
    for (;;) {
      auto id = job_id_in(environment, fmt::format("{}{}", prefix, ids.size()));
      if (id.empty()) break;
      ids.push_back(std::move(id));
    }
    if (std::ranges::count(ids, job_id_in(environment, "SLURM_JOB_ID")) > 0) return ids;
  }
  return {};
}

std::string local_job_id(const fs::path& run_directory, const Environment& environment) {
  const auto is_here = [&](const std::string& id) {
    return access((jobs_directory(run_directory) / (id + ".slurm")).c_str(), F_OK) == 0;
  };
  auto named = job_id_in(environment, "SLURM_JOB_ID");
  const auto components = component_ids(environment);
  if (components.empty() || is_here(named)) return named;
  const auto found = std::ranges::find_if(components, is_here);
  return found == components.end() ? named : *found;
}

void use_common_job_directory(v1::JobEnvironment& job, const std::string& first_component) {
  if (job.notes_file().empty()) return;
  const auto own = fs::path(job.notes_file()).parent_path();
  const auto common = own.parent_path() / fmt::format("job-{}-het", first_component);
  // Another task may have made it, or another component on this node. The cache agent removes it.
  std::error_code error;
  fs::create_directory_symlink(own.filename(), common, error);
  if (!fs::is_directory(common, error)) return;
  const std::string prefix = own / "";
  for (auto& tool : *job.mutable_tools()) {
    for (auto* directories : {tool.mutable_directories(), tool.mutable_multi_node_directories()}) {
      for (auto& [variable, directory] : *directories) {
        if (directory.starts_with(prefix)) directory = common / directory.substr(prefix.size());
      }
    }
  }
}

}  // namespace preheat::client
