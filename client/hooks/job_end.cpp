#include "client/hooks/job_end.h"

#include <algorithm>

#include "client/output/job_text.h"
#include "client/rpc/connection.h"
#include "common/process.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// Longer than the daemon waits for a cache agent, so that a stuck one hides no fault.
constexpr std::chrono::seconds job_end_timeout(4);

std::string fault_line(const v1::Job& job) {
  const auto& evidence = job.diagnosis().evidence();
  const auto first =
      std::ranges::find(evidence, v1::Diagnosis::NODE, &v1::Diagnosis::Evidence::culprit);
  return fmt::format("node {0} was at fault in job {1}{2}; see: preheat job {1}", job.node(),
                     job.id(), first == evidence.end() ? "" : ": " + first->text());
}

/// Empty if the job used no cache.
std::string summary_line(const v1::Job& job) {
  v1::Job caches;
  caches.set_delay_seconds(job.delay_seconds());
  auto& activity = *caches.mutable_activity() = job.activity();
  activity.clear_tools();
  for (const auto& use : job.activity().tools()) {
    // A cause without counts only says how the tool would have been treated.
    if (use.has_hits() || use.causes().empty()) *activity.add_tools() = use;
  }
  if (activity.tools().empty()) return "";
  return fmt::format("job {} on {}: {}", job.id(), job.node(), join(describe_job(caches), "; "));
}

}  // namespace

std::string job_end_line(const v1::Job& job, bool wants_summary) {
  const auto line = job.diagnosis().culprit() == v1::Diagnosis::NODE ? fault_line(job)
                    : wants_summary                                  ? summary_line(job)
                                                                     : "";
  return line.empty() ? "" : printable("preheat: " + line);
}

int run_job_end(bool wants_summary) {
  v1::GetJobRequest request;
  request.set_job_id(environment_variable("SLURM_JOB_ID"));
  if (request.job_id().empty()) {
    fail(Fault::bad_input, "SLURM_JOB_ID is not set; the SPANK plugin runs this command");
  }
  const auto response = Connection::local(run_directories().front())
                            .call<v1::GetJobResponse>(request, after(job_end_timeout));
  if (const auto line = job_end_line(response.job(), wants_summary); !line.empty()) {
    fmt::print("{}\n", line);
  }
  return 0;
}

}  // namespace preheat::client
