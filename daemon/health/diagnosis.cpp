#include "daemon/health/diagnosis.h"

#include <algorithm>

#include "common/checks/findings.h"

namespace preheat::daemon::health {
namespace {

constexpr std::size_t max_evidence = 12;

bool concerns(const v1::Finding& finding, const JobPeriod& job) {
  const auto uuids = checks::affected_gpus(finding);
  // GPUs that nobody can name are not among the job's, but without a runtime none works.
  if (uuids.empty()) return finding.has_component() || finding.outcome() == v1::UNUSABLE;
  return std::ranges::any_of(uuids, [&](const std::string& uuid) {
    return std::ranges::count(job.gpus, uuid, &Device::key) > 0;
  });
}

/// Jobs run well on a slow GPU, and often beside a fault that was there before them.
bool can_end_a_job(const v1::Fault& fault, v1::Outcome outcome, bool is_new) {
  switch (fault.cause()) {
    // A logged error lasts until a reset, also on a GPU that works again.
    case v1::Fault::GPU_LOST:
    case v1::Fault::GPU_HANG: return is_new || outcome != v1::FAULTY;
    // A port that has only counted errors is up.
    case v1::Fault::PORT: return is_new && fault.next_step() != v1::Fault::WAIT;
    case v1::Fault::GPU_WRONG_ANSWER:
    case v1::Fault::UNUSABLE: return true;
    case v1::Fault::GPU_SLOW:
    case v1::Fault::PCIE:
    case v1::Fault::LEFTOVER_PROCESS: return false;
    default: return is_new;
  }
}

void add_faults(const JobPeriod& job, const v1::Finding& finding,
                std::vector<Incident>& incidents) {
  if (finding.faults().empty() && finding.outcome() == v1::WRONG_ANSWER) {
    incidents.push_back({finding.found_at(), finding.reason()});
  }
  for (const auto& fault : finding.faults()) {
    const bool is_new = unix_seconds(fault.first_seen_at()) >= unix_seconds(job.started_at);
    // That process is the job's own.
    if (is_new && fault.cause() == v1::Fault::LEFTOVER_PROCESS) continue;
    if (std::ranges::count(incidents, fault.reason(), &Incident::text) > 0) continue;
    auto& incident = incidents.emplace_back(Incident{fault.first_seen_at(), fault.reason()});
    if (can_end_a_job(fault, finding.outcome(), is_new)) incident.culprit = v1::Diagnosis::NODE;
  }
}

}  // namespace

v1::Diagnosis diagnose(const JobPeriod& job, std::vector<Incident> incidents,
                       std::span<const v1::Finding> findings) {
  for (const auto& finding : findings) {
    if (concerns(finding, job)) add_faults(job, finding, incidents);
  }
  v1::Diagnosis diagnosis;
  std::ranges::stable_sort(incidents, std::greater(), &Incident::culprit);
  const bool is_proven =
      !incidents.empty() && incidents.front().culprit != v1::Diagnosis::CULPRIT_UNSPECIFIED;
  diagnosis.set_culprit(is_proven ? incidents.front().culprit : v1::Diagnosis::NOTHING_FOUND);
  incidents.resize(std::min(incidents.size(), max_evidence));
  std::ranges::stable_sort(incidents, {},
                           [](const Incident& incident) { return unix_seconds(incident.at); });
  for (auto& incident : incidents) {
    auto& evidence = *diagnosis.add_evidence();
    *evidence.mutable_seen_at() = incident.at;
    evidence.set_text(std::move(incident.text));
    evidence.set_culprit(incident.culprit);
  }
  return diagnosis;
}

const Device* first_unchecked(const JobPeriod& job, std::span<const v1::Finding> findings) {
  const auto is_checked = [&](const Device& device) {
    const auto finding = std::ranges::find(findings, device.key(), &v1::Finding::uuid);
    if (finding == findings.end()) return false;
    return finding->blame() == v1::HARDWARE ||
           (finding->outcome() != v1::BUSY && finding->outcome() != v1::COULD_NOT_TELL &&
            unix_seconds(finding->found_at()) >= unix_seconds(job.finished_at));
  };
  const auto device = std::ranges::find_if_not(job.gpus, is_checked);
  return device == job.gpus.end() ? nullptr : &*device;
}

}  // namespace preheat::daemon::health
