// The faults that are open, the times for which preheat has drained nodes, and the jobs that errors
// hit.
#include <algorithm>

#include "client/fleet/faults.h"
#include "client/fleet/node_state.h"
#include "client/report/sections.h"
#include "common/array_task.h"
#include "common/checks/findings.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

constexpr std::size_t max_open_faults = 100;
constexpr std::size_t max_drains = 50;
constexpr std::size_t max_diagnosed_jobs = 50;

/// The rows with the lowest keys.
template <typename Key>
Html first_rows(std::vector<std::pair<Key, Html>> rows, std::size_t limit) {
  std::ranges::stable_sort(rows, {}, &std::pair<Key, Html>::first);
  Html shown;
  for (std::size_t index = 0; index < std::min(rows.size(), limit); ++index) {
    shown += rows[index].second;
  }
  return shown;
}

Html fault_row(const std::string& node, const v1::Fault& fault, bool is_dated) {
  return Html(
      "<tr><td class=tight><b>{}</b></td><td class=tight>{}</td><td>{}{}</td>"
      "<td class=tight>{}{}</td><td class=tight>{}</td><td class=tight><code>{}</code></td></tr>\n",
      node,
      badge(fault.cause() == v1::Fault::LEFTOVER_PROCESS ? "note" : "fault",
            name_of(fault.cause())),
      fault.reason(),
      fault.repeated() ? Html("<small>The node failed again within a week.</small>") : Html(),
      fault.has_first_seen_at() ? format_time(fault.first_seen_at()) : "unknown",
      is_dated ? Html() : Html("<small>or earlier</small>"), checks::describe(fault.next_step()),
      fault.serial());
}

Html drain_row(const std::string& node, const v1::Drain& drain) {
  std::string_view reason = drain.reason();
  for (const auto prefix : {resumable_prefix, by_hand_prefix}) {
    if (reason.starts_with(prefix)) reason.remove_prefix(prefix.size());
  }
  const auto end =
      drain.has_ended_at()
          ? Html("{}<small>{}</small>", format_time(drain.ended_at()),
                 drain.resumed() ? "resumed by preheat" : "resumed or taken over by an operator")
          : Html("{}<small>{}</small>", badge("unreachable", "still drained"),
                 drain.resume_by_hand() ? "resume by hand" : "resumes once it is cured");
  return Html(
      "<tr><td class=tight><b>{}</b></td><td class=tight>{}</td><td class=tight>{}</td>"
      "<td>{}</td></tr>\n",
      node, format_time(drain.drained_at()), end, reason);
}

Html diagnosed_job_row(const std::string& node, const v1::DiagnosedJob& job) {
  Html evidence;
  for (const auto& each : job.diagnosis().evidence()) {
    evidence.add("{}<small>{}</small>", each.text(), format_time(each.seen_at()));
  }
  return Html(
      "<tr><td class=tight><b>{}</b></td><td class=tight>{}{}</td><td class=tight>{}</td>"
      "<td>{}</td></tr>\n",
      node, shown_id(job), job.diagnosis().job_failed() ? Html("<small>failed</small>") : Html(),
      job.diagnosis().culprit() == v1::Diagnosis::NODE ? badge("fault", "the node")
                                                       : badge("note", "the application"),
      evidence);
}

}  // namespace

Html faults_section(const v1::Report& report) {
  // The most drastic step first, and then the oldest fault.
  std::vector<std::pair<std::pair<int, double>, Html>> rows;
  for (const auto& node : report.nodes()) {
    const auto& verdict = node.status().verdict();
    for (const auto& fault : confirmed_faults(verdict)) {
      rows.emplace_back(std::pair(-drasticness(fault), unix_seconds(fault.first_seen_at())),
                        fault_row(node.status().name(), fault, !has_undated_faults(verdict)));
    }
  }
  return table({"Node", "Cause", "Fault", "First seen", "Next step", "Serial"},
               first_rows(rows, max_open_faults)) +=
         left_out(rows.size(), max_open_faults, "more fault");
}

Html drains_section(const v1::Report& report) {
  // Those in force first, and then the newest.
  std::vector<std::pair<std::pair<bool, double>, Html>> rows;
  for (const auto& node : report.nodes()) {
    for (const auto& drain : node.status().drain_history().drains()) {
      rows.emplace_back(std::pair(drain.has_ended_at(), -unix_seconds(drain.drained_at())),
                        drain_row(node.status().name(), drain));
    }
  }
  return table({"Node", "Drained", "Until", "Reason"}, first_rows(rows, max_drains)) +=
         left_out(rows.size(), max_drains, "earlier drain");
}

Html diagnosed_jobs_section(const v1::Report& report) {
  // Those that a node failed first.
  std::vector<std::pair<bool, Html>> rows;
  for (const auto& node : report.nodes()) {
    for (const auto& job : node.diagnosed_jobs()) {
      rows.emplace_back(job.diagnosis().culprit() != v1::Diagnosis::NODE,
                        diagnosed_job_row(node.status().name(), job));
    }
  }
  return table({"Node", "Job", "At fault", "Evidence"}, first_rows(rows, max_diagnosed_jobs)) +=
         left_out(rows.size(), max_diagnosed_jobs, "more job");
}

}  // namespace preheat::client
