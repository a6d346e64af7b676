#include "daemon/cache/model/running_jobs.h"

#include <algorithm>

#include "common/text.h"
#include "common/units.h"

namespace preheat::daemon::cache {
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

RunningJob& RunningJobs::add(const std::string& id, const std::string& platform) {
  auto& job = jobs_[id];
  job.platform = platform;
  if (jobs_.size() > 1) {
    for (auto& [other_id, other] : jobs_) other.activity.set_counts_shared(true);
  }
  return job;
}

RunningJob* RunningJobs::find(const std::string& id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

void RunningJobs::note_write(Clock::time_point now) {
  for (auto& [id, job] : jobs_) {
    if (!job.first_write) job.first_write = now;
    job.activity.set_compile_span_seconds(Seconds(now - *job.first_write).count());
  }
}

void RunningJobs::note_restored(std::uint64_t entries) {
  for (auto& [id, job] : jobs_) {
    job.activity.set_restored_entries(job.activity.restored_entries() + entries);
  }
}

std::string noted_value(std::string_view notes, std::string_view key) {
  const auto start = std::string(key) + " ";
  for (const auto line : split(notes, "\n")) {
    if (line.starts_with(start)) return printable(line.substr(start.size()));
  }
  return "";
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
    if (tool.rank_rules() != nullptr) causes.erase(v1::ToolUse::MULTI_NODE);  // It started warm.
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

}  // namespace preheat::daemon::cache
