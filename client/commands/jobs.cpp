#include "client/commands/commands.h"
#include "client/fleet/fleet.h"
#include "client/fleet/job_list.h"
#include "client/fleet/job_list_text.h"
#include "client/fleet/slurm.h"
#include "common/guarded.h"
#include "common/units.h"
#include "common/users.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

/// For a node to read a month of jobs.
constexpr auto job_listing_time = 10s;

enum class JobsBy { job, user, name, tool };

struct JobsArguments {
  Seconds period = 24h;
  std::optional<uid_t> user;
  JobsBy by = JobsBy::job;
  Fleet fleet;
  Printer printer;
};

JobsBy parse_jobs_by(std::string_view text) {
  const auto word = lower_case(trim(text));
  if (word == "user") return JobsBy::user;
  if (word == "name") return JobsBy::name;
  if (word == "tool") return JobsBy::tool;
  fail(Fault::bad_input, "\"{}\" is not one of user, name, tool", text);
}

/// The column's heading, and how to group.
std::pair<std::string, JobGrouping> grouping_of(JobsBy by, const JobListStyle& style) {
  using Job = v1::JobSummary;
  switch (by) {
    case JobsBy::job: break;
    case JobsBy::user:
      return {"USER", [&style](const Job& job) {
                return std::vector{counts_of_job(job, style.user_name(job.uid()))};
              }};
    case JobsBy::name:
      return {"NAME", [](const Job& job) { return std::vector{counts_of_job(job, job.name())}; }};
    case JobsBy::tool:
      return {"TOOL", [](const Job& job) {
                return std::vector<Job::Tool>(job.tools().begin(), job.tools().end());
              }};
  }
  return {};
}

/// A node learns a task's index with its counts, so only of managed jobs that have ended.
void add_array_tasks(v1::JobList& list) {
  constexpr std::size_t most_per_command = 5000;
  std::vector<std::string> ids;
  for (const auto& job : list.jobs()) {
    const bool is_known = job.has_finished_at() && !job.unmanaged();
    if (!is_known && is_slurm_job_id(job.id()) && ids.size() < most_per_command)
      ids.push_back(job.id());
  }
  auto tasks = find_array_tasks(ids, after(2s));
  for (auto& job : *list.mutable_jobs()) {
    if (job.array_task().empty()) job.set_array_task(tasks[job.id()]);
  }
}

int list_jobs(const JobsArguments& arguments) {
  v1::ListJobsRequest request;
  request.set_since_seconds(arguments.period.count());
  if (arguments.user) request.set_uid(*arguments.user);
  Guarded<JobCollector> collector;
  const auto ask = [&](const std::string& name, const Connection& node, Deadline deadline) {
    auto response = node.call<v1::ListJobsResponse>(request, deadline + job_listing_time);
    collector.lock()->add(name, std::move(response));
  };
  std::vector<v1::Unanswered> unanswered;
  if (arguments.fleet.is_named()) {
    unanswered =
        arguments.fleet.visit([&](std::size_t index, const Connection& node, Deadline deadline) {
          ask(arguments.fleet.hosts()[index], node, deadline);
        });
  } else {
    ask("", connect_to_this_node(), Clock::now());
  }

  JobListStyle style{.period = format_duration(arguments.period), .user_name = user_name};
  const auto [heading, grouping] = grouping_of(arguments.by, style);
  style.grouped_by = heading;
  auto list = collector.lock()->list(grouping);
  if (!grouping) add_array_tasks(list);
  list.mutable_unanswered()->Add(unanswered.begin(), unanswered.end());
  arguments.printer.print(list, [&](const auto& all) { return render_job_list(all, style); });
  return static_cast<int>(exit_status_of(unanswered));
}

}  // namespace

Command jobs_command() {
  const auto arguments = std::make_shared<JobsArguments>();
  return {.name = "jobs",
          .help = "List recent jobs, and add up the time that the caches saved them",
          .options = arguments->fleet.with_options(
              {{"--since", "DURATION", "Jobs that ran within this time, up to now. Default: 24h",
                [arguments](auto text) { arguments->period = parse_duration(text); }},
               {"--user", "USER", "Only this user's jobs. Only operators see others' jobs",
                [arguments](auto text) { arguments->user = parse_user(text); }},
               {"--by", "KEY", "Add them up by user, name or tool",
                [arguments](auto text) { arguments->by = parse_jobs_by(text); }},
               arguments->printer.option()}),
          .action = [arguments] { return list_jobs(*arguments); }};
}

}  // namespace preheat::client
