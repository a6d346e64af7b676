#include "daemon/hooks/diagnoses.h"

#include <algorithm>

#include "daemon/base/log.h"

namespace preheat::daemon {

Diagnoses::Diagnoses(const Config& config, health::Health& health, JobHooks& job_hooks)
    : config_(config),
      health_(health),
      job_hooks_(job_hooks),
      worker_([this] { return work(); }, Deadline::max()) {}

std::optional<v1::Diagnosis> Diagnoses::first_diagnosis(const EndedJob& job) const {
  auto diagnosis = health_.diagnose(job.period);
  if (!job.has_failed && diagnosis.culprit() == v1::Diagnosis::NOTHING_FOUND) return std::nullopt;
  diagnosis.set_job_failed(job.has_failed);
  diagnosis.set_checking(job.no_check_reason.empty());
  diagnosis.set_unchecked_reason(job.no_check_reason);
  return diagnosis;
}

void Diagnoses::follow_up(EndedJob job) {
  ended_.lock()->push_back(std::move(job));
  worker_.request();
}

Deadline Diagnoses::work() {
  try {
    auto jobs = std::exchange(*ended_.lock(), {});
    // This also finds the processes that they have left behind.
    if (!jobs.empty()) health_.read_now([this] { return stopping_.load(); });
    std::erase_if(jobs, [&](const EndedJob& job) { return !first_diagnosis(job); });
    check_gpus(std::move(jobs));
    std::erase_if(waiting_, [&](const Waiting& each) { return try_to_conclude(each); });
  } catch (const std::exception& error) {
    log_warning("a job's end could not be diagnosed: {}", error.what());
    waiting_.clear();
  }
  return waiting_.empty() ? Deadline::max() : after(200ms);
}

void Diagnoses::check_gpus(std::vector<EndedJob> jobs) {
  std::vector<std::string> uuids;
  for (const auto& job : jobs) {
    if (!job.no_check_reason.empty()) continue;
    for (const auto& device : job.period.gpus) uuids.push_back(device.key());
  }
  health::CheckOrder order{.fresh = true, .cancelled = [this] { return stopping_.load(); }};
  order.gpus.set_gres_indices(join(uuids, ","));
  v1::Verdict verdict;
  try {
    if (!uuids.empty()) verdict = health_.check(order);
  } catch (const Error& error) {
    verdict.set_reason(error.what());  // A GPU has been replaced or divided meanwhile.
  }
  const std::vector findings(verdict.findings().begin(), verdict.findings().end());
  for (auto& job : jobs) {
    Waiting waiting{.reason = job.no_check_reason, .until = Deadline::min()};
    const auto* unchecked = first_unchecked(job.period, findings);
    if (waiting.reason.empty() && unchecked != nullptr) {
      const auto finding = std::ranges::find(findings, unchecked->key(), &v1::Finding::uuid);
      const bool is_listed = finding != findings.end();
      waiting.reason = is_listed ? finding->reason() : verdict.reason();
      if (is_listed && finding->outcome() == v1::BUSY && finding->faults().empty()) {
        waiting.until = after(config_.check.timeout);
      }
    }
    waiting.job = std::move(job);
    waiting_.push_back(std::move(waiting));
  }
}

bool Diagnoses::try_to_conclude(const Waiting& waiting) {
  const auto& job = waiting.job;
  const auto latest = health_.latest_verdict().value_or(v1::Verdict());
  const std::vector findings(latest.findings().begin(), latest.findings().end());
  const bool is_checked =
      job.no_check_reason.empty() && first_unchecked(job.period, findings) == nullptr;
  if (!is_checked && Clock::now() < waiting.until && !stopping_) return false;

  auto diagnosis = health_.diagnose(job.period);
  diagnosis.set_job_failed(job.has_failed);
  if (!is_checked) diagnosis.set_unchecked_reason(waiting.reason);
  ++(*totals_.lock())[diagnosis.culprit()];
  if (diagnosis.culprit() == v1::Diagnosis::NODE)
    log_warning("this node was at fault in job {}", job.id);
  job_hooks_.set_diagnosis(job.id, job.period.started_at, diagnosis);
  return true;
}

void Diagnoses::collect(Scrape& scrape) const {
  auto totals = *totals_.lock();
  for (const auto culprit :
       {v1::Diagnosis::NOTHING_FOUND, v1::Diagnosis::APPLICATION, v1::Diagnosis::NODE}) {
    scrape.counter("preheat_job_diagnoses_total",
                   "Jobs that failed or saw an error, by who caused it.", totals[culprit],
                   {{"culprit", name_of(culprit)}});
  }
}

}  // namespace preheat::daemon
