// The part of State that lists jobs.
#include <set>

#include "common/messages.h"
#include "daemon/state/state.h"

namespace preheat::daemon {
namespace {

constexpr int max_listed_jobs = 10'000;
/// So many rows are read at a time, since a job's start waits for the database meanwhile.
constexpr std::int64_t rows_per_read = 500;

v1::JobSummary summary_of(const v1::Job& job) {
  v1::JobSummary summary;
  summary.set_id(job.id());
  summary.set_array_task(job.array_task());
  summary.set_uid(job.uid());
  summary.set_name(job.name());
  summary.add_nodes(job.node());
  *summary.mutable_started_at() = job.started_at();
  if (job.has_finished_at()) *summary.mutable_finished_at() = job.finished_at();
  const auto& activity = job.activity();
  summary.set_unmanaged(!job.unmanaged_reason().empty() || activity.opted_out());
  for (const auto& use : activity.tools()) {
    if (!use.has_hits()) continue;
    auto& tool = *summary.add_tools();
    tool.set_tool(use.tool());
    tool.set_hits(use.hits());
    tool.set_misses(use.misses());
  }
  if (activity.has_estimated_saving())
    *summary.mutable_estimated_saving() = activity.estimated_saving();
  return summary;
}

}  // namespace

void State::visit_jobs(Seconds period, std::optional<uid_t> uid,
                       const std::function<bool(const v1::Job&)>& visit) {
  const auto oldest = (read_clocks().wall - period).count();
  const auto oldest_second = std::max<std::int64_t>(static_cast<std::int64_t>(oldest), 1);
  const auto is_wanted = [&](const v1::Job& job) {
    return (!uid || job.uid() == *uid) &&
           (!job.has_finished_at() || unix_seconds(job.finished_at()) >= oldest);
  };
  const auto row_number = [&](const char* statement, const Database::Row& parameters) {
    const auto rows = file_.run(statement, parameters);
    if (!rows) fail(Fault::unavailable, "the jobs cannot be read; see preheat status");
    return parse_number<std::int64_t>(rows->at(0)).value_or(0);
  };
  // First, since a job gets a new row when it ends: one that ends meanwhile is still listed.
  const auto running = running_jobs();
  const auto last = row_number("SELECT coalesce(max(rowid), 0) FROM jobs", {});
  const auto first =
      row_number("SELECT coalesce(min(+rowid), ?2) FROM jobs WHERE finished_at >= ?1",
                 {oldest_second, last + 1});

  bool goes_on = true;
  std::set<std::string> listed;
  const auto add = [&](const v1::Job& job) {
    if (goes_on && is_wanted(job) && listed.insert(job.id()).second) goes_on = visit(job);
  };
  for (const auto& stored : running) add(stored.job());
  for (auto top = last; top >= first && goes_on; top -= rows_per_read) {
    for (const auto& stored : select<v1::StoredJob>(
             "SELECT message FROM jobs WHERE rowid > ? AND rowid <= ? AND +finished_at >= ? "
             "ORDER BY rowid DESC",
             {top - rows_per_read, top, oldest_second})) {
      add(stored.job());
    }
  }
}

v1::ListJobsResponse State::list_jobs(Seconds period, std::optional<uid_t> uid) {
  v1::ListJobsResponse list;
  visit_jobs(period, uid, [&](const v1::Job& job) {
    list.set_truncated(list.jobs_size() == max_listed_jobs);
    if (!list.truncated()) *list.add_jobs() = summary_of(job);
    return !list.truncated();
  });
  return list;
}

std::vector<v1::DiagnosedJob> State::diagnosed_jobs(Seconds period, std::optional<uid_t> uid,
                                                    std::size_t limit) {
  std::vector<v1::DiagnosedJob> jobs;
  visit_jobs(period, uid, [&](const v1::Job& job) {
    if (job.diagnosis().culprit() > v1::Diagnosis::NOTHING_FOUND) {
      jobs.emplace_back().set_id(job.id());
      jobs.back().set_array_task(job.array_task());
      *jobs.back().mutable_diagnosis() = job.diagnosis();
    }
    return jobs.size() < limit;
  });
  return jobs;
}

}  // namespace preheat::daemon
