#include "client/launch/job_variables.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "common/text.h"

namespace preheat::client {
namespace {

bool lists(const Environment& environment, const std::string& name, std::string_view word) {
  return std::ranges::count(split(lower_case(value_of(environment, name)), ", "), word) > 0;
}

/// Apptainer binds neither /run nor the local storage by itself. Of its three variables for that,
/// we take the least used one that is free: a job's own APPTAINER_BIND then neither replaces ours,
/// nor is its SINGULARITY_BIND hidden by it.
void bind_into_containers(const std::string& directory, Environment& environment,
                          std::set<std::string>& listed) {
  for (const std::string kind : {"_MOUNT", "_BINDPATH", "_BIND"}) {
    const std::array names{"APPTAINER" + kind, "SINGULARITY" + kind};
    if (environment.contains(names[0]) || environment.contains(names[1])) continue;
    for (const auto& name : names) {
      environment[name] =
          kind == "_MOUNT" ? fmt::format("type=bind,src={0},dst={0}", directory) : directory;
      listed.insert(name);
    }
    return;
  }
}

/// The list has the name of each directory's variable, and NAME=VALUE for each setting. One that
/// the user has changed since is the user's.
void withdraw(Environment& environment) {
  const auto directory = value_of(environment, "PREHEAT_CACHE_DIR");
  const auto listed = value_of(environment, "PREHEAT_VARIABLES");
  if (directory.empty()) return;
  for (const auto item : split(listed, " ")) {
    const std::string name(item.substr(0, item.find('=')));
    const auto value = value_of(environment, name);
    if (item == name ? value.ends_with(directory) || value.starts_with(directory + "/")
                     : item.substr(name.size() + 1) == value) {
      environment.erase(name);
    }
  }

  environment.erase("PREHEAT_CACHE_DIR");
  environment.erase("PREHEAT_VARIABLES");
}

void apply_tool(const v1::ToolEnvironment& tool, JobVariables& job, std::set<std::string>& listed) {
  auto& environment = job.environment;
  const auto note = [&](v1::ToolUse::Cause cause) {
    job.notes += fmt::format("{} {}\n", v1::ToolUse::Cause_Name(cause), tool.tool());
  };
  const auto is_set = [&](const auto& variable) {
    return !value_of(environment, variable.first).empty();
  };
  if (lists(environment, "PREHEAT_WITHOUT", tool.tool())) return note(v1::ToolUse::OPTED_OUT);
  if (tool.opt_in() && !lists(environment, "PREHEAT_WITH", tool.tool())) return;
  if (std::any_of(tool.directories().begin(), tool.directories().end(), is_set)) {
    return note(v1::ToolUse::OWN_VARIABLE);
  }
  const bool starts_empty = !tool.multi_node_directories().empty() && spans_nodes(environment);
  if (!starts_empty && tool.single_node() && spans_nodes(environment)) {
    return note(v1::ToolUse::SINGLE_NODE_ONLY);
  }
  if (starts_empty) note(v1::ToolUse::MULTI_NODE);
  for (const auto& [name, directory] :
       starts_empty ? tool.multi_node_directories() : tool.directories()) {
    environment[name] = directory;
    listed.insert(name);
  }
  for (const auto& setting : tool.settings()) {
    if (is_set(setting)) continue;
    environment[setting.first] = setting.second;
    if (setting.second.find(' ') == std::string::npos)
      listed.insert(setting.first + "=" + setting.second);
  }
}

}  // namespace

bool is_on(const Environment& environment, const std::string& name) {
  const auto value = lower_case(value_of(environment, name));
  return !value.empty() && value != "0" && value != "false" && value != "no" && value != "off";
}

bool spans_nodes(const Environment& environment) {
  if (!value_of(environment, "PREHEAT_MULTI_NODE").empty())
    return is_on(environment, "PREHEAT_MULTI_NODE");
  const auto number = [&](const char* name) {
    return parse_number<unsigned>(value_of(environment, name)).value_or(0);
  };
  const auto has_remote_ranks = [&](const char* all, const char* local) {
    return number(local) > 0 && number(all) > number(local);
  };
  return number("SLURM_JOB_NUM_NODES") > 1 || number("SLURM_NNODES") > 1 ||
         has_remote_ranks("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE") ||
         has_remote_ranks("WORLD_SIZE", "LOCAL_WORLD_SIZE");
}

JobVariables apply_job_environment(const v1::JobEnvironment& prepared, Environment environment) {
  JobVariables job{std::move(environment), ""};
  withdraw(job.environment);
  if (!prepared.job_id().empty()) job.environment["PREHEAT_JOB_ID"] = prepared.job_id();
  if (prepared.user_directory().empty()) return job;
  if (is_on(job.environment, "PREHEAT_DISABLE"))
    return {std::move(job.environment), "OPTED_OUT *\n"};

  std::set<std::string> listed;
  for (const auto& tool : prepared.tools()) apply_tool(tool, job, listed);
  if (!is_on(job.environment, "PREHEAT_NO_BIND"))
    bind_into_containers(prepared.user_directory(), job.environment, listed);
  job.environment["PREHEAT_CACHE_DIR"] = prepared.user_directory();
  job.environment["PREHEAT_VARIABLES"] = join(std::vector(listed.begin(), listed.end()), " ");

  return job;
}

void append_notes(const v1::JobEnvironment& prepared, const std::string& notes) {
  const auto& file = prepared.notes_file();
  if (notes.empty() || try_read_file(file).value_or("").find(notes) != std::string::npos) return;
  write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND).get(), notes, file);
}

}  // namespace preheat::client
