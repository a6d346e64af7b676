#include "client/fleet/job_search.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/fleet/slurm.h"
#include "client/fleet/verdict_digest.h"
#include "client/output/job_text.h"
#include "common/array_task.h"
#include "common/checks/requeue.h"
#include "common/process.h"
#include "common/saving.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

/// The task's own number, for when Slurm no longer knows it.
std::string find_task_on(const Connection& node, const std::string& task, Deadline deadline) {
  v1::ListJobsRequest request;
  request.set_since_seconds(Seconds(30 * 24h).count());
  const auto list = node.call<v1::ListJobsResponse>(request, deadline);
  const auto found = std::ranges::find(list.jobs(), task, &v1::JobSummary::array_task);
  return found == list.jobs().end() ? task : found->id();
}

v1::Job ask_for_job(const Connection& node, const std::string& id, Deadline deadline) {
  v1::GetJobRequest request;
  request.set_job_id(is_array_task(id) ? find_task_on(node, id, deadline) : id);
  return node.call<v1::GetJobResponse>(request, deadline).job();
}

std::optional<v1::Job> try_this_node(const std::string& id, Deadline deadline) {
  try {
    return ask_for_job(connect_to_this_node(), id, deadline);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Takes this node out of the jobs, and its records into the report.
void search_this_node(std::vector<SlurmJob>& jobs, v1::JobReport& report) {
  const auto deadline = after(2s);
  for (auto& job : jobs) {
    auto record = job.nodes.empty() ? std::nullopt : try_this_node(job.id, deadline);
    if (!record) continue;
    const auto here = std::ranges::find_if(job.nodes, [&](const auto& node) {
      return job.nodes.size() == 1 || lower_case(node) == lower_case(record->node()) ||
             node == environment_variable("SLURMD_NODENAME");
    });
    if (here == job.nodes.end()) continue;
    *report.add_nodes() = *std::move(record);
    job.nodes.erase(here);
  }
}

void search_fleet(const std::vector<SlurmJob>& jobs, Fleet fleet, v1::JobReport& report) {
  std::vector<std::string> hosts;
  std::map<std::string, std::vector<std::string>> ids_by_node;
  for (const auto& job : jobs) {
    for (const auto& node : job.nodes) {
      if (!ids_by_node.contains(node)) hosts.push_back(node);
      ids_by_node[node].push_back(job.id);
    }
  }
  if (hosts.empty()) return;
  fleet.set_hosts(hosts);
  std::vector<std::vector<v1::Job>> found(hosts.size());
  const auto unanswered =
      fleet.visit([&](std::size_t index, const Connection& node, Deadline deadline) {
        for (const auto& id : ids_by_node.at(hosts[index])) {
          try {
            found[index].push_back(ask_for_job(node, id, std::max(deadline, after(1s))));
            found[index].back().set_node(hosts[index]);
          } catch (const Error& error) {
            if (error.fault() != Fault::not_found) throw;
          }
        }
        if (found[index].empty()) fail(Fault::not_found, "it has no record of the job");
      });
  for (const auto& records : found) report.mutable_nodes()->Add(records.begin(), records.end());
  report.mutable_unanswered()->Add(unanswered.begin(), unanswered.end());
}

/// The records of the nodes that turned a job away, other than those that it has now.
std::vector<v1::Job> find_requeues(const std::string& id, const std::vector<SlurmJob>& jobs,
                                   const Fleet& fleet) {
  std::map<std::string, std::set<std::string>> nodes_by_id;
  for (const auto& run : find_earlier_runs(id, after(5s))) {
    nodes_by_id[run.id].insert(run.nodes.begin(), run.nodes.end());
  }
  std::vector<SlurmJob> earlier;
  for (const auto& job : jobs) {
    auto& nodes = nodes_by_id[job.id];
    for (const auto& node : job.nodes) nodes.erase(node);
    if (!nodes.empty()) earlier.push_back({job.id, {nodes.begin(), nodes.end()}});
  }
  v1::JobReport found;
  search_this_node(earlier, found);
  try {
    search_fleet(earlier, fleet, found);
  } catch (const Error&) {
    // The nodes that the job has now are still worth asking.
  }
  std::vector<v1::Job> records;
  std::ranges::copy_if(found.nodes(), std::back_inserter(records), was_turned_away);
  return records;
}

std::string render_saving_on_nodes(const std::vector<const v1::Job*>& records) {
  v1::Saving saving;
  std::size_t nodes = 0;
  for (const auto* record : records) {
    if (!record->activity().has_estimated_saving()) continue;
    if (nodes++ == 0) {
      saving = record->activity().estimated_saving();
    } else {
      add_node_to(saving, record->activity().estimated_saving());
    }
  }
  if (nodes == 0) return "";
  return fmt::format("The job saved an estimated {}, going by {} of its {} nodes\n",
                     describe_saving(saving), nodes, records.size());
}

std::string render_on_many_nodes(const std::vector<const v1::Job*>& records) {
  const auto* latest = *std::ranges::max_element(records, {}, &v1::Job::delay_seconds);
  std::vector<NodeText> texts;
  std::vector<std::string> nodes;
  for (const auto* record : records) {
    auto lines = describe_job(*record);
    lines.pop_back();  // The times, which are never equal.
    // The node that was at fault comes first, as one with a failed check does.
    auto verdict = record->verdict();
    if (record->diagnosis().culprit() == v1::Diagnosis::NODE) verdict.set_outcome(v1::FAULTY);
    texts.push_back({record->node(), join(lines, "\n"), severity_of(verdict)});
    nodes.push_back(record->node());
  }
  auto combined = *latest;
  combined.set_node(describe_nodes(nodes));
  const auto heading = render_job(combined);
  return heading.substr(0, heading.find('\n') + 1) + render_folded(texts) +
         printable(fmt::format("Last to start was {}: {}", latest->node(),
                               describe_job(*latest).back())) +
         "\n" + render_saving_on_nodes(records);
}

/// `jobs` becomes what Slurm says of them, if it is asked.
v1::JobReport search_job(const JobQuery& query, Fleet fleet, std::vector<SlurmJob>& jobs) {
  const auto& id = query.id;
  v1::JobReport report;
  const bool is_slurms = is_slurm_job_id(id) && slurm_is_installed();
  if (fleet.is_named()) {
    jobs = {{.id = id}};
    try {
      if (is_slurms && !parse_number<std::uint32_t>(id)) jobs = find_slurm_jobs(id, after(10s));
    } catch (const Error&) {
      if (!is_array_task(id)) throw;
    }
    for (auto& job : jobs) job.nodes = fleet.hosts();
    search_fleet(jobs, std::move(fleet), report);
    return report;
  }
  if (!is_slurms) {
    *report.add_nodes() = ask_for_job(connect_to_this_node(), id, after(10s));
    return report;
  }
  try {
    jobs = find_slurm_jobs(id, after(10s));
    if (query.is_one_task) std::erase_if(jobs, [&](const auto& job) { return job.id != id; });
  } catch (const Error& error) {
    // Without accounting, Slurm forgets a job within minutes. This node remembers it for a month.
    try {
      *report.add_nodes() = ask_for_job(connect_to_this_node(), id, after(10s));
      return report;
    } catch (const NoDaemon&) {
      throw Error(error.fault(), error.what());
    } catch (const Error& here) {
      fail(here.fault(), "{}; {}", here.what(), error.what());
    }
  }
  const auto requeues = find_requeues(id, jobs, fleet);
  if (requeues.empty() &&
      std::ranges::all_of(jobs, [](const auto& job) { return job.nodes.empty(); })) {
    fail(Fault::not_found, "job {} has not started", id);
  }
  search_this_node(jobs, report);
  search_fleet(jobs, std::move(fleet), report);
  report.mutable_nodes()->Add(requeues.begin(), requeues.end());
  return report;
}

}  // namespace

std::optional<JobQuery> surrounding_job(const Environment& environment) {
  const auto own = value_of(environment, "PREHEAT_JOB_ID");
  const auto slurms = value_of(environment, "SLURM_JOB_ID");
  // A number there may be inherited from the job that submitted this one.
  if (own.starts_with("run-")) return JobQuery{.id = printable(own)};
  if (slurms.empty() && own.empty()) return std::nullopt;
  return JobQuery{.id = printable(slurms.empty() ? own : slurms),
                  .is_one_task = environment.contains("SLURM_ARRAY_TASK_ID")};
}

v1::JobReport find_job(const JobQuery& query, Fleet fleet) {
  std::vector<SlurmJob> jobs;
  auto report = search_job(query, std::move(fleet), jobs);
  // A node knows a task's index only if it managed the job's caches.
  for (auto& record : *report.mutable_nodes()) {
    const auto job = std::ranges::find(jobs, record.id(), &SlurmJob::id);
    if (job != jobs.end() && !job->array_task.empty()) record.set_array_task(job->array_task);
  }
  return report;
}

std::string render_job_report(const v1::JobReport& report) {
  std::map<std::pair<std::size_t, std::string>, std::vector<const v1::Job*>> by_number;
  auto text = render_unanswered({report.unanswered().begin(), report.unanswered().end()});
  for (const auto& record : report.nodes()) {
    if (was_turned_away(record)) {
      text += render_job(record);
    } else {
      by_number[{record.id().size(), record.id()}].push_back(&record);
    }
  }
  for (const auto& [number, records] : by_number) {
    text += records.size() == 1 ? render_job(*records[0]) : render_on_many_nodes(records);
  }
  return text;
}

}  // namespace preheat::client
