#include "daemon/health/evidence_source.h"

#include <algorithm>

#include "common/checks/findings.h"
#include "common/messages.h"
#include "daemon/base/log.h"
#include "daemon/health/verdict.h"

namespace preheat::daemon::health {
namespace {

/// A flood in a log is read in slices of this length, with prologs served in between.
constexpr auto listening_slice = 2ms;

std::string stored_name(const std::string& source) { return "evidence " + source; }

/// One finding for each device, link or port. Unlike merge_findings(), it keeps remarks.
void combine(std::vector<v1::Finding>& findings, std::vector<v1::Finding> more) {
  for (auto& finding : more) {
    if (std::ranges::count(findings, checks::key_of(finding), checks::key_of) == 0) {
      findings.push_back(std::move(finding));
    } else {
      merge_findings(findings, {std::move(finding)});
    }
  }
}

void log_news(const v1::Finding& finding, std::span<const v1::Finding> previous) {
  const auto last = std::ranges::find(previous, checks::key_of(finding), checks::key_of);
  const bool is_first = last == previous.end();
  if (!finding.faults().empty() && (is_first || last->faults().empty())) {
    log_warning("{}", finding.reason());
  }
  for (const auto& cause : finding.causes()) {
    if (is_first || std::ranges::count(last->causes(), cause) == 0) {
      log_info("{}: {}", finding.device(), cause);
    }
  }
}

bool passed_before(const v1::Finding& finding, std::span<const v1::Finding> previous) {
  const auto last = std::ranges::find(previous, checks::key_of(finding), checks::key_of);
  return last != previous.end() && last->outcome() == v1::PASS;
}

std::vector<v1::Finding> read_source(const std::string& name, EvidenceSource& source,
                                     const SourceQuery& query) {
  try {
    std::vector<v1::Finding> findings;
    combine(findings, source.read(query));
    for (auto& finding : findings) {
      log_news(finding, query.previous);
      if (!finding.has_found_at()) *finding.mutable_found_at() = timestamp_now();
      // An unchanged pass counts as reused, so that it does not make every prolog store a verdict.
      finding.set_reused(query.order.allows_reuse() && finding.outcome() == v1::PASS &&
                         passed_before(finding, query.previous));
    }
    return findings;
  } catch (const std::exception& error) {
    // A failed read neither clears a fault nor confirms a pass.
    std::vector findings(query.previous.begin(), query.previous.end());
    std::erase_if(findings, [&](const v1::Finding& finding) {
      return finding.outcome() == v1::PASS || finding.device() == name;
    });
    findings.push_back(could_not_check(name, error.what()));
    return findings;
  }
}

}  // namespace

bool SourceScope::has_passed(const std::string& uuid) const {
  bool has_any = false;
  for (const auto& device : all) {
    if (!uuid.empty() && device.physical_uuid() != uuid) continue;
    const auto finding = std::ranges::find(measured, device.key(), &v1::Finding::uuid);
    if (finding == measured.end() || finding->outcome() != v1::PASS || finding->reused())
      return false;
    has_any = true;
  }
  return has_any;
}

std::vector<v1::Finding> SourceQuery::judge_gpus(
    const std::function<std::vector<v1::Finding>(const Device&, const GpuReading&)>& judge) const {
  std::vector<v1::Finding> findings;
  for (const auto& device : devices) {
    if (device.is_cpu()) continue;
    if (const auto* gpu = reading.find(device)) {
      std::ranges::move(judge(device, *gpu), std::back_inserter(findings));
    } else {
      std::ranges::copy_if(previous, std::back_inserter(findings), [&](const v1::Finding& old) {
        return old.uuid() == device.key() && !old.faults().empty();
      });
    }
  }
  return findings;
}

std::map<std::string, EvidenceSources::Factory>& EvidenceSources::registry() {
  static std::map<std::string, Factory> factories;
  return factories;
}

EvidenceSources::EvidenceSources(const Config& config, State& state)
    : config_(config), state_(state) {
  for (const auto& [name, make] : registry()) {
    const auto stored = (*saved_.lock())[name] = state.value(stored_name(name));
    sources_.lock()->by_name[name] = make(config, stored);
  }
}

void EvidenceSources::add_reading(const Reading& reading) {
  merge_reading(sources_.lock()->reading, reading, config_.check);
}

bool EvidenceSources::are_still_idle(std::span<const Device> devices) const {
  return is_still_idle(sources_.lock()->reading, devices, config_);
}

Heard EvidenceSources::Sources::listen() {
  Heard all;
  for (const auto& [name, source] : by_name) {
    const auto heard = source->listen(after(listening_slice));
    all = {all.has_news || heard.has_news, all.has_more || heard.has_more};
  }
  return all;
}

Heard EvidenceSources::listen() { return sources_.lock()->listen(); }

std::vector<v1::Finding> EvidenceSources::read(const SourceScope& scope,
                                               Guarded<Records>& records) {
  const auto sources = sources_.lock();
  sources->listen();
  records.lock()->retain_sources([&](const auto& name) { return sources->by_name.contains(name); });
  const auto end_reuse = [&](const std::string& uuid) { records.lock()->end_reuse(uuid); };
  std::vector<v1::Finding> all;
  for (const auto& [name, source] : sources->by_name) {
    const auto previous = records.lock()->source_findings(name, scope.devices);
    auto findings = read_source(name, *source, {scope, sources->reading, previous, end_reuse});
    records.lock()->record_source_findings(name, scope.devices, findings);
    combine(all, std::move(findings));
  }
  return all;
}

std::vector<Incident> EvidenceSources::incidents(const JobPeriod& job) const {
  std::vector<Incident> incidents;
  for (const auto sources = sources_.lock(); const auto& [name, source] : sources->by_name) {
    source->add_incidents(job, incidents);
  }
  return incidents;
}

void EvidenceSources::forget(std::span<const Device> devices, bool is_whole_node) {
  const auto sources = sources_.lock();
  sources->listen();
  for (const auto& [name, source] : sources->by_name) {
    source->forget(devices, is_whole_node, sources->reading);
  }
}

void EvidenceSources::collect(std::span<const v1::Gpu> responding, Scrape& scrape) const {
  const auto sources = sources_.lock();
  const auto& reading = sources->reading;
  if (reading.began.steady != Clock::time_point()) {
    scrape.gauge("preheat_driver_reading_success",
                 "Whether the last reading of the GPUs and ports worked.",
                 reading.failure.empty() ? 1 : 0);
  }
  std::vector<Device> gpus;
  for (const auto& gpu : responding) {
    const Device device{.gpu = gpu};
    if (reading.failure.empty() && reading.find(device) != nullptr &&
        std::ranges::count(gpus, device.physical_uuid(), &Device::physical_uuid) == 0) {
      gpus.push_back(device);
    }
  }
  for (const auto& [name, source] : sources->by_name) source->collect(reading, gpus, scrape);
}

void EvidenceSources::save() {
  // A disk may be slow, so the sources are not locked meanwhile.
  for (const auto saved = saved_.lock(); auto& [name, bytes] : *saved) {
    auto current = sources_.lock()->by_name.at(name)->stored();
    if (current == bytes) continue;
    bytes = std::move(current);
    state_.save_value(stored_name(name), bytes);
  }
}

}  // namespace preheat::daemon::health
