#include "client/launch/job_variables.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>

#include <fmt/core.h>

#include "client/launch/fallback_directory.h"
#include "client/launch/python_cache.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// The tools that must not be warm on one of a job's nodes and cold on another. They are named here
/// because the table of tools is the daemon's, and the daemon may be down.
struct DistributedTool {
  const char* name;
  const char* variable;
  /// Without the variable it uses a directory of its own, which may be warm.
  bool has_default;
};
constexpr std::array<DistributedTool, 4> distributed_tools{
    {{"inductor", "TORCHINDUCTOR_CACHE_DIR", true},
     {"vllm", "VLLM_CACHE_ROOT", true},
     {"helion", "HELION_CACHE_DIR", true},
     {"jax", "JAX_COMPILATION_CACHE_DIR", false}}};

bool lists(const Environment& environment, const std::string& name, std::string_view word) {
  return std::ranges::count(split(lower_case(value_of(environment, name)), ", "), word) > 0;
}

bool is_off(const Environment& environment, const std::string& name) {
  return !value_of(environment, name).empty() && !is_on(environment, name);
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
  remove_python_startup(directory, environment);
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

/// A launcher or `sbatch --export` may pass on such a variable without our list, and it must still
/// not pass for the user's own.
void withdraw_other_jobs_directories(const v1::JobEnvironment& prepared, Environment& environment) {
  std::vector<std::string> ours{system_run_directory / "cache/",
                                private_run_directory(geteuid()) / "cache/"};
  if (const fs::path named = value_of(environment, "PREHEAT_RUN_DIR"); !named.empty()) {
    ours.push_back(named / "cache/");
  }
  if (!prepared.user_directory().empty()) ours.push_back(prepared.user_directory() + "/");
  for (const auto& tool : distributed_tools) {
    const auto value = value_of(environment, tool.variable);
    const auto holds_it = [&](const std::string& prefix) { return value.starts_with(prefix); };
    if (is_in_fallback_directory(value) || std::ranges::any_of(ours, holds_it)) {
      environment.erase(tool.variable);
    }
  }
}

std::vector<std::string> unknown_tools(const v1::JobEnvironment& prepared,
                                       const Environment& environment) {
  std::vector<std::string> known;
  for (const auto& tool : prepared.tools()) known.push_back(tool.tool());
  std::vector<std::string> warnings;
  for (const std::string option : {"WITH", "WITHOUT"}) {
    const auto list = lower_case(value_of(environment, "PREHEAT_" + option));
    for (const auto name : split(list, ", ")) {
      if (std::ranges::count(known, name) > 0) continue;
      warnings.push_back(fmt::format("ignoring the unknown tool \"{}\" in --{} or PREHEAT_{}{}",
                                     printable(name, 64), lower_case(option), option,
                                     suggestion(name, known)));
    }
  }
  return warnings;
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
  const bool multi_node = spans_nodes(environment) &&
                          (tool.single_node() || !is_off(environment, "PREHEAT_MULTI_NODE"));
  const bool has_own = multi_node && !tool.multi_node_directories().empty();
  if (multi_node && !has_own && tool.single_node()) return note(v1::ToolUse::SINGLE_NODE_ONLY);
  if (has_own) note(v1::ToolUse::MULTI_NODE);
  for (const auto& [name, directory] :
       has_own ? tool.multi_node_directories() : tool.directories()) {
    environment[name] = directory;
    listed.insert(name);
    if (name == python_cache_variable) add_python_startup(environment);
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
  const auto number = [&](const char* name) {
    return parse_number<unsigned>(value_of(environment, name)).value_or(0);
  };
  const auto has_remote_ranks = [&](const char* all, const char* local) {
    return number(local) > 0 && number(all) > number(local);
  };
  // Each part of a heterogeneous job counts only its own nodes.
  return is_on(environment, "PREHEAT_MULTI_NODE") || number("SLURM_JOB_NUM_NODES") > 1 ||
         number("SLURM_NNODES") > 1 || number("SLURM_HET_SIZE") > 1 ||
         has_remote_ranks("PMI_SIZE", "MPI_LOCALNRANKS") ||
         has_remote_ranks("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE") ||
         has_remote_ranks("WORLD_SIZE", "LOCAL_WORLD_SIZE");
}

JobVariables apply_job_environment(const v1::JobEnvironment& prepared, Environment environment) {
  JobVariables job{.environment = std::move(environment)};
  withdraw(job.environment);
  withdraw_other_jobs_directories(prepared, job.environment);
  if (!prepared.job_id().empty()) job.environment["PREHEAT_JOB_ID"] = prepared.job_id();
  if (prepared.user_directory().empty()) return job;
  if (is_on(job.environment, "PREHEAT_DISABLE")) {
    return {.environment = std::move(job.environment), .notes = "OPTED_OUT *\n"};
  }

  job.warnings = unknown_tools(prepared, job.environment);
  std::set<std::string> listed;
  for (const auto& tool : prepared.tools()) apply_tool(tool, job, listed);
  if (!is_on(job.environment, "PREHEAT_NO_BIND"))
    bind_into_containers(prepared.user_directory(), job.environment, listed);
  job.environment["PREHEAT_CACHE_DIR"] = prepared.user_directory();
  job.environment["PREHEAT_VARIABLES"] = join(std::vector(listed.begin(), listed.end()), " ");

  return job;
}

bool needs_fallback_directory(const v1::JobEnvironment& prepared, const Environment& environment) {
  return prepared.user_directory().empty() && !prepared.unmanaged_on_all_nodes() &&
         !is_on(environment, "PREHEAT_DISABLE") && spans_nodes(environment);
}

void use_fallback_directory(const fs::path& directory, Environment& environment) {
  for (const auto& tool : distributed_tools) {
    if (tool.has_default && value_of(environment, tool.variable).empty() &&
        !lists(environment, "PREHEAT_WITHOUT", tool.name)) {
      environment[tool.variable] = directory / tool.name;
    }
  }
}

void append_notes(const v1::JobEnvironment& prepared, const std::string& notes) {
  const auto& file = prepared.notes_file();
  if (notes.empty() || try_read_file(file).value_or("").find(notes) != std::string::npos) return;
  write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND).get(), notes, file);
}

}  // namespace preheat::client
