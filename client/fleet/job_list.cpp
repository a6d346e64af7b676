#include "client/fleet/job_list.h"

#include <algorithm>

#include "common/messages.h"
#include "common/saving.h"

namespace preheat::client {
namespace {

void merge_job(v1::JobSummary& job, const v1::JobSummary& part) {
  job.mutable_nodes()->MergeFrom(part.nodes());
  if (job.name().empty()) job.set_name(part.name());
  if (job.array_task().empty()) job.set_array_task(part.array_task());
  job.set_unmanaged(job.unmanaged() || part.unmanaged());
  if (unix_seconds(part.started_at()) < unix_seconds(job.started_at()))
    *job.mutable_started_at() = part.started_at();
  if (!part.has_finished_at()) job.clear_finished_at();
  if (job.has_finished_at() && unix_seconds(part.finished_at()) > unix_seconds(job.finished_at()))
    *job.mutable_finished_at() = part.finished_at();
  for (const auto& use : part.tools()) {
    auto& tools = *job.mutable_tools();
    const auto known = std::ranges::find(tools, use.tool(), &v1::JobSummary::Tool::tool);
    auto& sum = known == tools.end() ? *tools.Add() : *known;
    sum.set_tool(use.tool());
    sum.set_hits(sum.hits() + use.hits());
    sum.set_misses(sum.misses() + use.misses());
  }
  if (!part.has_estimated_saving()) return;
  if (job.has_estimated_saving()) {
    add_node_to(*job.mutable_estimated_saving(), part.estimated_saving());
  } else {
    *job.mutable_estimated_saving() = part.estimated_saving();
  }
}

void count_job(v1::JobList::Total& total, const v1::JobSummary& job,
               const v1::JobSummary::Tool& counts) {
  total.set_key(counts.tool());
  total.set_jobs(total.jobs() + 1);
  total.set_hits(total.hits() + counts.hits());
  total.set_misses(total.misses() + counts.misses());
  if (!job.has_estimated_saving()) return;
  total.set_jobs_with_estimate(total.jobs_with_estimate() + 1);
  add_to(*total.mutable_estimated_saving(), job.estimated_saving());
}

}  // namespace

v1::JobSummary::Tool counts_of_job(const v1::JobSummary& job, const std::string& name) {
  v1::JobSummary::Tool sum;
  sum.set_tool(name);
  for (const auto& use : job.tools()) {
    sum.set_hits(sum.hits() + use.hits());
    sum.set_misses(sum.misses() + use.misses());
  }
  return sum;
}

void JobCollector::add(const std::string& node, v1::ListJobsResponse response) {
  for (auto& job : *response.mutable_jobs()) {
    if (!node.empty()) {
      job.clear_nodes();
      job.add_nodes(node);
    }
    const auto [known, is_new] = jobs_.try_emplace({job.uid(), job.id()}, job);
    if (!is_new) merge_job(known->second, job);
  }
  if (response.truncated() && response.jobs_size() > 0 && response.jobs(0).nodes_size() > 0)
    truncated_nodes_.push_back(response.jobs(0).nodes(0));
}

v1::JobList JobCollector::list(const JobGrouping& grouping) const {
  v1::JobList list;
  auto& total = *list.mutable_total();
  std::map<std::string, v1::JobList::Total> groups;
  for (const auto& [key, job] : jobs_) {
    auto& nodes = *(*list.add_jobs() = job).mutable_nodes();
    std::sort(nodes.begin(), nodes.end());
    count_job(total, job, counts_of_job(job, ""));
    if (!grouping) continue;
    for (const auto& counts : grouping(job)) count_job(groups[counts.tool()], job, counts);
  }
  for (const auto& [key, group] : groups) *list.add_groups() = group;
  const auto sort_down = [](auto& items, auto measure) {
    std::stable_sort(items.pointer_begin(), items.pointer_end(),
                     [&](auto* left, auto* right) { return measure(*left) > measure(*right); });
  };
  sort_down(*list.mutable_jobs(), [](const auto& job) { return unix_seconds(job.started_at()); });
  sort_down(*list.mutable_groups(), [](const auto& group) {
    const auto& saving = group.estimated_saving();
    return std::tuple(saving.gpu_seconds(), saving.seconds(), group.jobs());
  });
  list.mutable_truncated_nodes()->Add(truncated_nodes_.begin(), truncated_nodes_.end());
  return list;
}

}  // namespace preheat::client
