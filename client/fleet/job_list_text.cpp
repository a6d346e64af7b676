#include "client/fleet/job_list_text.h"

#include <algorithm>

#include <fmt/core.h>

#include "client/fleet/folding.h"
#include "client/fleet/job_list.h"
#include "common/array_task.h"
#include "common/host_list.h"
#include "common/messages.h"
#include "common/saving.h"
#include "common/table.h"

namespace preheat::client {
namespace {

template <typename Row>
std::string saved_time_of(const Row& row) {
  return row.has_estimated_saving() ? format_seconds(row.estimated_saving().seconds()) : "-";
}

template <typename Row>
std::string saved_gpu_time_of(const Row& row) {
  const auto& saving = row.estimated_saving();
  return saving.has_gpu_seconds() ? format_gpu_time(saving.gpu_seconds()) : "-";
}

std::string table_of_jobs(const v1::JobList& list, const JobListStyle& style) {
  Table table({"JOB", "USER", "NAME", "STARTED", "RAN", "HITS", "MISSES", "EST. SAVED",
               "EST. GPU SAVED", "NODES"});
  for (const auto& job : list.jobs()) {
    const auto counts = counts_of_job(job, "");
    const bool is_counted = !job.tools().empty();
    const double ran = unix_seconds(job.finished_at()) - unix_seconds(job.started_at());
    table.add({shown_id(job), style.user_name(job.uid()), job.name().empty() ? "-" : job.name(),
               format_time(job.started_at()),
               job.has_finished_at() ? format_seconds(std::max(ran, 0.0)) : "running",
               is_counted ? std::to_string(counts.hits()) : (job.unmanaged() ? "unmanaged" : "-"),
               is_counted ? std::to_string(counts.misses()) : "-", saved_time_of(job),
               saved_gpu_time_of(job), fold_hosts({job.nodes().begin(), job.nodes().end()})});
  }
  return table.render();
}

std::string table_of_groups(const v1::JobList& list, const JobListStyle& style) {
  Table table({style.grouped_by, "JOBS", "HITS", "MISSES", "WITH ESTIMATE", "EST. SAVED",
               "EST. GPU SAVED"});
  for (const auto& group : list.groups()) {
    table.add({group.key().empty() ? "-" : group.key(), std::to_string(group.jobs()),
               std::to_string(group.hits()), std::to_string(group.misses()),
               std::to_string(group.jobs_with_estimate()), saved_time_of(group),
               saved_gpu_time_of(group)});
  }
  return table.render();
}

std::string describe_total(const v1::JobList::Total& total, const std::string& period) {
  const auto counts =
      fmt::format("{} in the last {}: {}, {}", counted(total.jobs(), "job"), period,
                  counted(total.hits(), "hit"), counted(total.misses(), "miss", "misses"));
  if (!total.has_estimated_saving()) return counts + "; no estimate of the time saved\n";
  return fmt::format("{}; {} saved an estimated {}\n", counts,
                     counted(total.jobs_with_estimate(), "job"),
                     describe_saving(total.estimated_saving()));
}

}  // namespace

std::string render_job_list(const v1::JobList& list, const JobListStyle& style) {
  auto text = render_unanswered({list.unanswered().begin(), list.unanswered().end()});
  const auto* others = std::ranges::all_of(list.unanswered(), is_silent)
                           ? " on the nodes that responded"
                           : " on the other nodes";
  const auto* missing = list.unanswered().empty() ? "" : others;
  if (list.jobs().empty())
    return text + fmt::format("No jobs in the last {}{}\n", style.period, missing);
  text += style.grouped_by.empty() ? table_of_jobs(list, style) : table_of_groups(list, style);
  text += describe_total(list.total(), style.period + missing);
  if (list.truncated_nodes().empty()) return text;
  return text + fmt::format("The oldest jobs of {} are left out; give a shorter --since\n",
                            printable(describe_nodes(
                                {list.truncated_nodes().begin(), list.truncated_nodes().end()})));
}

}  // namespace preheat::client
