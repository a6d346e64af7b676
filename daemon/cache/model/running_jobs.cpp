#include "daemon/cache/model/running_jobs.h"

#include <algorithm>

#include "common/text.h"

namespace preheat::daemon {
namespace {

using Cause = v1::ToolUse::Cause;

std::set<Cause> noted_causes(std::string_view notes, const std::string& tool) {
  std::set<Cause> causes;
  for (const auto line : split(notes, "\n")) {
    const auto words = split(line, " ");
    Cause cause{};
    if (words.size() == 2 && words[1] == tool &&
        v1::ToolUse::Cause_Parse(std::string(words[0]), &cause)) {
      causes.insert(cause);
    }
  }
  return causes;
}

/// The ledger knows only whether an entry had been evicted.
Cause explain(Cause recorded, const RunningJob& job, const ToolRules& tool) {
  if (job.activity.restore_late() && tool.row().share()) return v1::ToolUse::LATE_RESTORE;
  if (recorded == v1::ToolUse::EVICTED) return recorded;
  return job.tools_with_new_driver.contains(tool.name()) ? v1::ToolUse::NEW_DRIVER
                                                         : v1::ToolUse::FIRST_TIME;
}

}  // namespace

RunningJob& Roster::add(const std::string& id, const std::string& platform, Deadline starts_at) {
  auto& job = jobs_[id];
  job.platform = platform;
  job.starts_at = starts_at;
  if (jobs_.size() > 1) {
    for (auto& [other_id, other] : jobs_) other.activity.set_counts_shared(true);
  }
  return job;
}

bool Roster::is_undisturbed(Clock::duration margin) const {
  const auto soon = after(margin);
  return std::ranges::all_of(jobs_, [&](const auto& job) { return job.second.starts_at > soon; });
}

void Roster::note_write() {
  for (auto& [id, job] : jobs_) {
    if (!job.first_write) job.first_write = Clock::now();
    job.activity.set_compile_span_seconds(seconds_since(*job.first_write));
  }
}

v1::JobActivity report_job(const RunningJob& job, const Ledger::Counts& counts,
                           const v1::CacheUsage& usage, std::string_view notes,
                           const std::map<std::string, ToolRules, std::less<>>& tools) {
  auto activity = job.activity;
  activity.set_store_problem(usage.store_problem());
  activity.set_opted_out(noted_causes(notes, "*").contains(v1::ToolUse::OPTED_OUT));
  for (const auto& [name, tool] : tools) {
    const auto used = counts.find(name);
    auto causes = noted_causes(notes, name);
    if (used == counts.end() && causes.empty()) continue;
    auto& use = *activity.add_tools();
    use.set_tool(name);
    if (used != counts.end() && tool.counts_entries()) {
      use.set_hits(used->second.hits);
      use.set_misses(used->second.misses);
      for (const auto cause : used->second.causes) causes.insert(explain(cause, job, tool));
    }
    for (const auto cause : causes) use.add_causes(cause);
    const auto size = std::ranges::find(usage.tools(), name, &v1::ToolCache::tool);
    if (size != usage.tools().end()) use.set_bytes(size->bytes());
  }
  return activity;
}

}  // namespace preheat::daemon
