#include "client/fleet/slurm.h"

#include <algorithm>

#include "common/array_task.h"
#include "common/error.h"
#include "common/host_list.h"
#include "common/process.h"
#include "common/text.h"

namespace preheat::client {

unsigned count_gres_gpus(std::string_view gres) {
  unsigned gpus = 0;
  for (auto item : split(gres, ",")) {
    if (!item.starts_with("gpu:")) continue;
    item = item.substr(0, item.find('('));
    gpus += parse_number<unsigned>(item.substr(item.rfind(':') + 1)).value_or(0);
  }
  return gpus;
}

bool slurm_is_installed() { return find_program("srun", environment_variable("PATH")).has_value(); }

SlurmNodes parse_slurm_nodes(std::string_view text) {
  SlurmNodes nodes;
  for (const auto line : split(text, "\n")) {
    const auto fields = split(line, "|");
    if (fields.size() < 3) continue;
    nodes[lower_case(fields[0])] = {.name = std::string(fields[0]),
                                    .address = std::string(fields[1]),
                                    .gpus = count_gres_gpus(fields[2])};
  }
  return nodes;
}

SlurmNodes list_slurm_nodes(Deadline deadline) {
  return parse_slurm_nodes(
      ask_slurm({"sinfo", "--all", "--noheader", "--Node", "--format=%N|%o|%G"}, deadline));
}

bool is_slurm_job_id(std::string_view text) {
  const auto mark = text.find_first_of("_+");
  return parse_number<std::uint32_t>(text.substr(0, mark)) &&
         (mark == std::string_view::npos || parse_number<std::uint32_t>(text.substr(mark + 1)));
}

std::vector<SlurmJob> parse_slurm_jobs(std::string_view text) {
  std::vector<SlurmJob> jobs;
  for (const auto line : split(text, "\n")) {
    const auto fields = split(line, "|");
    if (fields.empty() || !parse_number<std::uint32_t>(fields[0])) continue;
    auto& job = jobs.emplace_back(SlurmJob{.id = std::string(fields[0])});
    // split() drops the empty list of a job that waits.
    const bool has_nodes = fields.size() > 1 && line[fields[0].size() + 1] != '|';
    if (has_nodes && fields[1] != "None assigned") job.nodes = expand_hosts(fields[1]);
    if (is_array_task(fields.back())) job.array_task = fields.back();
  }
  return jobs;
}

std::vector<SlurmJob> find_slurm_jobs(const std::string& id, Deadline deadline) {
  const std::vector<std::vector<std::string>> commands{
      {"squeue", "--all", "--noheader", "--states=all", "--jobs=" + id, "--format=%A|%N|%i"},
      {"sacct", "--allusers", "--noheader", "--allocations", "--parsable2", "--jobs=" + id,
       "--format=JobIDRaw,NodeList,JobID"}};
  std::vector<std::string> errors;
  for (const auto& command : commands) {
    try {
      auto jobs = parse_slurm_jobs(ask_slurm(command, deadline));
      if (!jobs.empty()) return jobs;
      errors.push_back(command[0] + " does not list it");
    } catch (const Error& error) {
      errors.emplace_back(error.what());
    }
  }
  fail(Fault::not_found, "cannot find job {}'s nodes ({}); name them with -w", id,
       join(errors, "; "));
}

std::map<std::string, std::string> find_array_tasks(const std::vector<std::string>& ids,
                                                    Deadline deadline) {
  std::map<std::string, std::string> tasks;
  if (ids.empty()) return tasks;
  try {
    const auto lines = ask_slurm({"squeue", "--all", "--noheader", "--states=all",
                                  "--jobs=" + join(ids, ","), "--format=%A||%i"},
                                 deadline);
    for (const auto& job : parse_slurm_jobs(lines)) tasks[job.id] = job.array_task;
  } catch (const Error&) {
    // Their own numbers identify the jobs too.
  }
  return tasks;
}

std::vector<SlurmJob> find_earlier_runs(const std::string& id, Deadline deadline) {
  const auto try_to_ask = [&](std::vector<std::string> command) {
    try {
      return ask_slurm(std::move(command), deadline);
    } catch (const Error&) {
      return std::string();
    }
  };
  const auto counts = try_to_ask({"squeue", "--all", "--noheader", "--states=all", "--jobs=" + id,
                                  "--Format=JobID:0|,RestartCnt:0"});
  std::vector<SlurmJob> requeued;
  for (const auto line : split(counts, "\n")) {
    const auto fields = split(line, "| ");
    if (fields.size() == 2 && parse_number<unsigned>(fields[1]).value_or(0) > 0) {
      requeued.push_back({.id = std::string(fields[0])});
    }
  }
  if (!counts.empty() && requeued.empty()) return {};
  auto runs = parse_slurm_jobs(
      try_to_ask({"sacct", "--allusers", "--noheader", "--allocations", "--parsable2",
                  "--duplicates", "--jobs=" + id, "--format=JobIDRaw,NodeList"}));
  if (!runs.empty() || requeued.empty()) return runs;
  // Without accounting, Slurm does not remember where a job was before.
  for (const auto& [key, node] : parse_slurm_nodes(try_to_ask(
           {"sinfo", "--all", "--noheader", "--Node", "--responding", "--format=%N|%o|%G"}))) {
    for (auto& job : requeued) job.nodes.push_back(node.name);
  }
  return requeued;
}

}  // namespace preheat::client
