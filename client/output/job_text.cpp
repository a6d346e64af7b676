#include "client/output/job_text.h"

#include <map>

#include <fmt/core.h>

#include "common/checks/requeue.h"
#include "common/messages.h"
#include "common/saving.h"
#include "common/units.h"
#include "common/users.h"

namespace preheat::client {
namespace {

std::string describe_cause(int cause) {
  switch (cause) {
    case v1::ToolUse::FIRST_TIME: return "first time";
    case v1::ToolUse::NEW_DRIVER: return "new driver";
    case v1::ToolUse::EVICTED: return "evicted";
    case v1::ToolUse::LATE_RESTORE: return "late restore";
    case v1::ToolUse::OWN_VARIABLE: return "not managed: your own variable is set";
    case v1::ToolUse::OPTED_OUT: return "not managed: you opted out";
    case v1::ToolUse::MULTI_NODE: return "starts empty in a job on several nodes";
    case v1::ToolUse::SINGLE_NODE_ONLY: return "not managed in a job on several nodes";
    default: return "for an unknown reason";
  }
}

std::string describe_tool(const v1::ToolUse& use) {
  std::vector<std::string> causes;
  for (const int cause : use.causes()) causes.push_back(describe_cause(cause));
  const auto why = join(causes, ", ");
  if (!use.has_hits()) {
    return why.empty() ? fmt::format("{}: used, {} cached", use.tool(), format_bytes(use.bytes()))
                       : fmt::format("{}: {}", use.tool(), why);
  }
  return fmt::format("{}: {}, {}{}, {} cached", use.tool(), counted(use.hits(), "hit"),
                     counted(use.misses(), "miss", "misses"), why.empty() ? "" : " (" + why + ")",
                     format_bytes(use.bytes()));
}

std::string describe_withheld(const v1::ToolUse& use) {
  const auto& reasons = use.withheld().by_reason();
  std::uint64_t total = 0;
  std::vector<std::string> parts;
  for (const auto& [reason, count] : std::map(reasons.begin(), reasons.end())) {
    total += count;
    parts.push_back(fmt::format("{} {}", count, reason));
  }
  return fmt::format("{}: {} withheld between jobs, as possibly right for one rank only ({})",
                     use.tool(), counted(total, "entry", "entries"), join(parts, ", "));
}

std::string describe_times(const v1::Job& job) {
  const auto& activity = job.activity();
  auto line = "start delayed by " + format_duration(Seconds(job.delay_seconds()));
  if (activity.restored_entries() > 0) {
    line += fmt::format(", {} restored", counted(activity.restored_entries(), "entry", "entries"));
  }
  if (activity.has_first_gpu_use_seconds()) {
    line += ", first GPU use after " + format_duration(Seconds(activity.first_gpu_use_seconds()));
  }
  if (activity.compile_seconds_at_most() >= 0.001) {
    line += ", compiled for at most " + format_seconds(activity.compile_seconds_at_most());
  }
  if (activity.has_estimated_saving()) {
    line += ", saved an estimated " + describe_saving(activity.estimated_saving());
  } else if (std::ranges::any_of(activity.tools(),
                                 [](const auto& use) { return use.hits() > 0; })) {
    line += ", no estimate of the time saved";
  }
  return line;
}

std::string describe_culprit(const v1::Diagnosis& diagnosis) {
  const std::string_view lead =
      diagnosis.job_failed() ? "the job failed, and " : "an error appeared, and ";
  switch (diagnosis.culprit()) {
    case v1::Diagnosis::NODE: return fmt::format("{}the node was at fault", lead);
    case v1::Diagnosis::APPLICATION: return fmt::format("{}the application faulted", lead);
    default: return fmt::format("{}nothing was found that blames the node", lead);
  }
}

void add_diagnosis(const v1::Diagnosis& diagnosis, std::vector<std::string>& lines) {
  lines.push_back(describe_culprit(diagnosis) +
                  (diagnosis.checking() ? "; its GPUs are still being checked" : ""));
  for (const auto& evidence : diagnosis.evidence()) {
    lines.push_back(fmt::format("  {}  {}", format_time(evidence.seen_at()), evidence.text()));
  }
  if (!diagnosis.unchecked_reason().empty()) {
    lines.push_back("  not every GPU was checked afterwards: " + diagnosis.unchecked_reason());
  }
}

}  // namespace

std::vector<std::string> describe_job(const v1::Job& job) {
  const auto& activity = job.activity();
  std::vector<std::string> lines;
  if (job.has_requeue()) {
    lines.push_back(fmt::format("preheat requeued the job at {}: {}",
                                format_time(job.requeue().requeued_at()), job.requeue().reason()));
  }
  if (was_turned_away(job)) {
    lines.emplace_back("Slurm starts a batch job again; srun and salloc have to be run again");
    return lines;
  }
  if (job.has_diagnosis()) add_diagnosis(job.diagnosis(), lines);
  for (const auto& use : activity.tools()) {
    lines.push_back(describe_tool(use));
    if (use.has_withheld()) lines.push_back(describe_withheld(use));
  }
  if (!job.unmanaged_reason().empty()) {
    lines.push_back("caches not managed: " + job.unmanaged_reason());
  } else if (activity.opted_out()) {
    lines.emplace_back("caches not managed: you opted out");
  } else if (activity.tools().empty() && !activity.counts_incomplete()) {
    lines.emplace_back("no JIT cache was used");
  }
  if (activity.counts_shared() && !activity.tools().empty()) {
    lines.emplace_back("the counts are shared with your other jobs that ran meanwhile");
  }
  if (activity.counts_incomplete())
    lines.emplace_back("the counts are incomplete: some uses went unseen");
  if (activity.restore_late())
    lines.emplace_back("the job started before the restore had finished");
  if (!activity.store_problem().empty()) {
    lines.push_back("the shared store failed: " + activity.store_problem());
  }
  if (const auto& verdict = job.verdict(); job.has_verdict()) {
    lines.push_back(
        verdict.outcome() == v1::PASS
            ? fmt::format("verdict: pass{}", verdict.reused() ? ", from a recent check" : "")
            : "verdict: " + verdict.reason());
  }
  lines.push_back(describe_times(job));
  return lines;
}

std::string render_job(const v1::Job& job) {
  const Seconds lasted(unix_seconds(job.finished_at()) - unix_seconds(job.started_at()));
  const auto course = was_turned_away(job)
                          ? "not started"
                          : fmt::format("started {}, {}", format_time(job.started_at()),
                                        job.has_finished_at()
                                            ? "ran " + format_duration(std::max(lasted, Seconds()))
                                            : "still running");
  const auto id =
      job.array_task().empty() ? job.id() : fmt::format("{} ({})", job.array_task(), job.id());
  auto text = printable(fmt::format("Job {} of {} on {}: {}", id, describe_user(job.uid()),
                                    job.node(), course)) +
              "\n";
  for (const auto& line : describe_job(job)) text += "  " + printable(line) + "\n";
  return text;
}

}  // namespace preheat::client
