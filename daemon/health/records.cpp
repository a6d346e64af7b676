#include "daemon/health/records.h"

#include <algorithm>

#include "common/checks/findings.h"
#include "daemon/health/peer_copies.h"
#include "daemon/health/verdict.h"

namespace preheat::daemon::health {
namespace {

template <typename Repeated, typename Predicate>
void remove_if(Repeated& field, const Predicate& predicate) {
  field.erase(std::remove_if(field.begin(), field.end(), predicate), field.end());
}

bool affects_any(const v1::Finding& finding, std::span<const Device> devices) {
  return std::ranges::any_of(checks::affected_gpus(finding), [&](const std::string& uuid) {
    return std::ranges::count(devices, uuid, &Device::key) > 0;
  });
}

bool is_in_scope(const v1::Finding& finding, std::span<const Device> devices) {
  return checks::affected_gpus(finding).empty() || affects_any(finding, devices);
}

/// Keeps in the record what a quick check may be unable to see again.
void update_lasting_faults(v1::DeviceRecord& record, v1::Finding finding, bool deep,
                           const v1::HealthRecords& all) {
  add_implied_fault(finding);
  if (deep && finding.blame() == v1::HARDWARE) *record.mutable_deep_fault() = finding;
  if (std::ranges::count(finding.faults(), v1::Fault::GPU_SLOW, &v1::Fault::cause) > 0) {
    *record.mutable_slow_fault() = finding;
  }
  if (deep && finding.outcome() == v1::PASS) {
    if (clears_deep_fault(finding, record.deep_fault(), all)) record.clear_deep_fault();
    record.clear_slow_fault();
  }
}

/// What stands in place of a quick pass.
std::optional<v1::Finding> lasting_fault(const v1::DeviceRecord& record) {
  if (!record.has_deep_fault() && !record.has_slow_fault()) return std::nullopt;
  auto finding = record.has_deep_fault() ? record.deep_fault() : record.slow_fault();
  *finding.mutable_reason() += record.has_deep_fault()
                                   ? "; a deep check found this, and only another can clear it"
                                   : "; it is fast again, but has yet to pass a deep check's load";
  for (auto& fault : *finding.mutable_faults()) fault.set_reason(finding.reason());
  return finding;
}

}  // namespace

std::vector<v1::Gpu> Records::known_gpus() const {
  return {stored_.roster().begin(), stored_.roster().end()};
}

const v1::DeviceRecord* Records::record_of(const Device& device) const {
  const auto found = stored_.devices().find(device.key());
  if (found == stored_.devices().end()) return nullptr;
  // The CPU's kind includes its threads, which only a measurement reports.
  const bool is_unsized = device.is_cpu() && !device.gpu.has_compute_units();
  return is_unsized || found->second.kind() == device.kind() ? &found->second : nullptr;
}

std::uint32_t Records::remember_gres_count(std::uint32_t count) {
  if (count > 0) stored_.set_gres_count(count);
  return stored_.gres_count();
}

void Records::record_gpus(const GpuList& list) {
  stored_.clear_roster();
  for (const auto& device : list.gpus) {
    *stored_.add_roster() = device.gpu;
    if (!device.is_present) passes_.erase(device.key());
  }
  stored_.mutable_absences()->Assign(list.missing.begin(), list.missing.end());
  auto& devices = *stored_.mutable_devices();
  for (auto entry = devices.begin(); entry != devices.end();) {
    const bool stays = entry->first == Device().key()
                           ? list.gpus.empty()
                           : std::ranges::count(list.gpus, entry->first, &Device::key) > 0;
    entry = stays ? std::next(entry) : devices.erase(entry);
  }
  for (auto& [source, record] : *stored_.mutable_sources()) {
    remove_if(*record.mutable_findings(),
              [&](const auto& finding) { return !is_in_scope(finding, list.gpus); });
  }
}

void Records::record_inventory_failure(const v1::Finding& finding) {
  passes_.clear();
  stored_.clear_absences();
  *stored_.add_absences() = finding;
}

Evidence Records::evidence_on(const DeviceAttempts& own,
                              std::span<const DeviceAttempts> all) const {
  Evidence evidence{.device = own.device, .attempts = own.attempts};
  if (const auto* record = record_of(own.device)) {
    evidence.baseline = comparable_baselines(*record);
    evidence.was_wrong_before = record->last().outcome() == v1::WRONG_ANSWER;
    evidence.passed_setup = record->passed_setup();
    evidence.passed_driver = record->passed_driver();
    evidence.passed_link_lanes = record->link_lanes();
  }
  const auto kind = own.device.kind();
  std::map<std::string, Rates> by_key;
  for (const auto& [key, record] : stored_.devices()) {
    if (record.kind() == kind) by_key[key] = comparable_baselines(record);
  }
  for (const auto& other : all) {
    auto rates = best_rates(other.attempts);
    if (&other == &own || other.device.kind() != kind || rates.empty()) continue;
    by_key[other.device.key()] = std::move(rates);
    evidence.sibling_succeeded = true;
  }
  std::vector<Rates> siblings;
  for (auto& [key, rates] : by_key) {
    if (key != own.device.key()) siblings.push_back(std::move(rates));
  }
  evidence.siblings = typical_rates(siblings);
  return evidence;
}

v1::Finding Records::record_measurement(const Device& device, v1::Finding finding,
                                        const Circumstances& circumstances) {
  const bool is_known = record_of(device) != nullptr;
  if (is_known && finding.outcome() == v1::BUSY) return finding;  // It says nothing new.
  auto& record = (*stored_.mutable_devices())[device.key()];
  // A check that failed has not shown that a fault is cured.
  const bool has_fault = is_known && record.last().blame() == v1::HARDWARE;
  if (has_fault && finding.outcome() == v1::COULD_NOT_TELL) return finding;
  if (!is_known) {
    record.Clear();
    record.set_kind(device.kind());
  }
  update_lasting_faults(record, finding, circumstances.deep, stored_);
  passes_.erase(device.key());
  if (const auto lasting = lasting_fault(record); lasting && finding.outcome() == v1::PASS) {
    *record.mutable_last() = *lasting;
    // Someone has put the node in service, and a job is not turned away from a GPU that is fast
    // now.
    return circumstances.is_for_job && !record.has_deep_fault() ? finding : *lasting;
  }
  if (finding.outcome() == v1::PASS) {
    passes_[device.key()] = circumstances;
    record.set_passed_setup(circumstances.setup);
    record.set_passed_driver(device.gpu.driver());
    record.set_link_lanes(std::max(record.link_lanes(), circumstances.link_lanes));
    update_peer_baselines(record, finding);
    for (const auto& figure : finding.figures()) {
      if (const auto* spec = checks::find_quantity(figure.quantity())) {
        auto& baseline = (*record.mutable_baselines())[spec->quantity];
        update_baseline(baseline, figure.value(), spec->probe_version);
      }
    }
  }
  return *record.mutable_last() = std::move(finding);
}

void Records::end_reuse(const std::string& uuid) {
  passes_.erase(uuid);
  for (const auto& gpu : stored_.roster()) {
    if (gpu.parent_uuid() == uuid) passes_.erase(gpu.uuid());
  }
}

std::optional<v1::Gpu> Records::gpu_that_passed(std::uint64_t setup) const {
  for (const auto& gpu : stored_.roster()) {
    const auto* record = record_of({.gpu = gpu});
    if (record != nullptr && record->passed_setup() == setup) return gpu;
  }
  return std::nullopt;
}

std::optional<v1::Finding> Records::reusable_pass(const Device& device, const std::string& driver,
                                                  Clock::time_point now) const {
  const auto pass = passes_.find(device.key());
  const auto* record = record_of(device);
  if (record == nullptr || pass == passes_.end() || now >= pass->second.reuse_until ||
      pass->second.driver != driver) {
    return std::nullopt;
  }
  auto finding = record->last();
  finding.set_device(device.name);
  finding.set_reused(true);
  return finding;
}

std::vector<v1::Finding> Records::source_findings(const std::string& source,
                                                  std::span<const Device> devices) const {
  const auto record = stored_.sources().find(source);
  if (record == stored_.sources().end()) return {};
  std::vector findings(record->second.findings().begin(), record->second.findings().end());
  std::erase_if(findings, [&](const auto& finding) { return !is_in_scope(finding, devices); });
  return findings;
}

void Records::record_source_findings(const std::string& source, std::span<const Device> devices,
                                     std::span<const v1::Finding> findings) {
  auto& stored = *(*stored_.mutable_sources())[source].mutable_findings();
  remove_if(stored, [&](const v1::Finding& old) {
    return is_in_scope(old, devices) ||
           std::ranges::count(findings, checks::key_of(old), checks::key_of) > 0;
  });
  for (const auto& finding : findings) {
    *stored.Add() = finding;
    stored.rbegin()->clear_reused();
    if (finding.outcome() == v1::PASS || finding.outcome() == v1::OUTCOME_UNSPECIFIED) continue;
    for (const auto& uuid : checks::affected_gpus(finding)) passes_.erase(uuid);
  }
}

void Records::retain_sources(const std::function<bool(const std::string&)>& exists) {
  auto& sources = *stored_.mutable_sources();
  for (auto source = sources.begin(); source != sources.end();) {
    source = exists(source->first) ? std::next(source) : sources.erase(source);
  }
}

std::vector<v1::Finding> Records::merged_findings() const {
  std::vector<v1::Finding> findings;
  const auto add = [&](const std::string& key) {
    const auto found = stored_.devices().find(key);
    if (found != stored_.devices().end()) findings.push_back(found->second.last());
  };
  for (const auto& gpu : stored_.roster()) {
    if (std::ranges::count(stored_.absences(), gpu.uuid(), &v1::Finding::uuid) == 0)
      add(gpu.uuid());
  }
  add(Device().key());
  findings.insert(findings.end(), stored_.absences().begin(), stored_.absences().end());
  const bool was_checked = !findings.empty();
  // A protobuf map has no fixed order.
  const std::map<std::string, v1::SourceRecord> sources(stored_.sources().begin(),
                                                        stored_.sources().end());
  for (const auto& [source, record] : sources) {
    merge_findings(findings, {record.findings().begin(), record.findings().end()});
  }
  // Ports that are up do not make a node pass.
  if (!was_checked)
    std::erase_if(findings, [](const auto& each) { return each.outcome() == v1::PASS; });
  std::ranges::for_each(findings, add_implied_fault);
  return findings;
}

std::vector<v1::Finding> Records::latest_findings() const {
  auto findings = merged_findings();
  complete(findings);
  return findings;
}

bool Records::update_faults(const HistoryUpdate& update) {
  const auto before = stored_.faults().SerializeAsString();
  update_history(*stored_.mutable_faults(), merged_findings(), update);
  return stored_.faults().SerializeAsString() != before;
}

void Records::complete(std::vector<v1::Finding>& findings) const {
  const auto gpus = known_gpus();
  for (auto& finding : findings) complete_faults(finding, stored_.faults(), gpus);
}

void Records::forget_failures() {
  auto& history = *stored_.mutable_faults();
  history.clear_recovered_at();
  history.clear_repeated();
  history.clear_is_failing();
}

void Records::forget(const Device& device) {
  const auto key = device.key();
  passes_.erase(key);
  stored_.mutable_devices()->erase(key);
  for (auto& [uuid, record] : *stored_.mutable_devices())
    record.mutable_peer_baselines()->erase(key);
  for (auto& [source, record] : *stored_.mutable_sources()) {
    remove_if(*record.mutable_findings(), [&](const auto& finding) {
      return affects_any(finding, {&device, 1});
    });
  }
  if (device.is_present) return;
  remove_if(*stored_.mutable_roster(), [&](const auto& gpu) { return gpu.uuid() == key; });
  remove_if(*stored_.mutable_absences(),
            [&](const auto& finding) { return finding.uuid() == key; });
}

}  // namespace preheat::daemon::health
