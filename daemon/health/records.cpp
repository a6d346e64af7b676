#include "daemon/health/records.h"

#include <algorithm>

namespace preheat::daemon {
namespace {

Rates baseline_of(const v1::DeviceRecord& record) {
  Rates rates;
  for (const auto& [quantity, baseline] : record.baselines()) {
    rates[static_cast<Quantity>(quantity)] = baseline.value();
  }
  return rates;
}

template <typename Repeated, typename Predicate>
void remove_if(Repeated& field, const Predicate& predicate) {
  field.erase(std::remove_if(field.begin(), field.end(), predicate), field.end());
}

}  // namespace

std::vector<v1::Gpu> Records::roster() const {
  return {stored_.roster().begin(), stored_.roster().end()};
}

const v1::DeviceRecord* Records::record_of(const Subject& subject) const {
  const auto found = stored_.devices().find(subject.key());
  if (found == stored_.devices().end()) return nullptr;
  // The CPU's kind includes its threads, which only a measurement tells.
  const bool is_unsized = subject.is_cpu() && !subject.gpu.has_compute_units();
  return is_unsized || found->second.kind() == subject.kind() ? &found->second : nullptr;
}

std::uint32_t Records::remember_gres_count(std::uint32_t told) {
  if (told > 0) stored_.set_gres_count(told);
  return stored_.gres_count();
}

void Records::note_lineup(const Lineup& lineup) {
  stored_.clear_roster();
  for (const auto& subject : lineup.gpus) {
    *stored_.add_roster() = subject.gpu;
    if (!subject.is_present) passes_.erase(subject.key());
  }
  stored_.mutable_absences()->Assign(lineup.absences.begin(), lineup.absences.end());
  auto& devices = *stored_.mutable_devices();
  for (auto device = devices.begin(); device != devices.end();) {
    const bool stays = device->first == Subject().key()
                           ? lineup.gpus.empty()
                           : std::ranges::count(lineup.gpus, device->first, &Subject::key) > 0;
    device = stays ? std::next(device) : devices.erase(device);
  }
}

void Records::note_blindness(const v1::Finding& finding) {
  passes_.clear();
  stored_.clear_absences();
  *stored_.add_absences() = finding;
}

Evidence Records::evidence_on(const Trial& trial, std::span<const Trial> trials) const {
  Evidence evidence{.subject = trial.subject, .attempts = trial.attempts};
  if (const auto* record = record_of(trial.subject)) {
    evidence.baseline = baseline_of(*record);
    evidence.was_wrong_before = record->last().outcome() == v1::WRONG_ANSWER;
  }
  const auto kind = trial.subject.kind();
  std::map<std::string, Rates> by_key;
  for (const auto& [key, record] : stored_.devices()) {
    if (record.kind() == kind) by_key[key] = baseline_of(record);
  }
  for (const auto& other : trials) {
    auto rates = best_rates(other.attempts);
    if (&other == &trial || other.subject.kind() != kind || rates.empty()) continue;
    by_key[other.subject.key()] = std::move(rates);
    evidence.sibling_succeeded = true;
  }
  std::vector<Rates> siblings;
  for (auto& [key, rates] : by_key) {
    if (key != trial.subject.key()) siblings.push_back(std::move(rates));
  }
  evidence.siblings = typical_rates(siblings);
  return evidence;
}

v1::Finding Records::note(const Subject& subject, v1::Finding finding, bool deep,
                          const Validity& validity) {
  const bool is_known = record_of(subject) != nullptr;
  if (is_known && finding.outcome() == v1::BUSY) return finding;  // It says nothing new.
  auto& record = (*stored_.mutable_devices())[subject.key()];
  if (!is_known) {
    record.Clear();
    record.set_kind(subject.kind());
  }
  if (deep && finding.blame() == v1::HARDWARE) *record.mutable_deep_fault() = finding;
  if (finding.outcome() == v1::PASS && deep) record.clear_deep_fault();
  if (finding.outcome() == v1::PASS && record.has_deep_fault()) {
    finding = record.deep_fault();
    *finding.mutable_reason() += "; a deep check found this, and only another can clear it";
  }
  passes_.erase(subject.key());
  if (finding.outcome() == v1::PASS) {
    passes_[subject.key()] = validity;
    for (const auto& figure : finding.figures()) {
      learn((*record.mutable_baselines())[figure.quantity()], figure.value());
    }
  }
  return *record.mutable_last() = std::move(finding);
}

std::optional<v1::Finding> Records::reusable(const Subject& subject, const std::string& driver,
                                             Clock::time_point now) const {
  const auto pass = passes_.find(subject.key());
  const auto* record = record_of(subject);
  if (record == nullptr || pass == passes_.end() || now >= pass->second.until ||
      pass->second.driver != driver) {
    return std::nullopt;
  }
  auto finding = record->last();
  finding.set_device(subject.name);
  finding.set_reused(true);
  return finding;
}

std::vector<v1::Finding> Records::standing() const {
  std::vector<v1::Finding> findings;
  const auto add = [&](const std::string& key) {
    const auto found = stored_.devices().find(key);
    if (found != stored_.devices().end()) findings.push_back(found->second.last());
  };
  for (const auto& gpu : stored_.roster()) {
    if (std::ranges::count(stored_.absences(), gpu.uuid(), &v1::Finding::uuid) == 0)
      add(gpu.uuid());
  }
  add(Subject().key());
  findings.insert(findings.end(), stored_.absences().begin(), stored_.absences().end());
  return findings;
}

void Records::forget(const Subject& subject) {
  const auto key = subject.key();
  passes_.erase(key);
  stored_.mutable_devices()->erase(key);
  if (subject.is_present) return;
  remove_if(*stored_.mutable_roster(), [&](const auto& gpu) { return gpu.uuid() == key; });
  remove_if(*stored_.mutable_absences(),
            [&](const auto& finding) { return finding.uuid() == key; });
}

}  // namespace preheat::daemon
