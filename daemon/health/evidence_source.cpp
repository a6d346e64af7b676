#include "daemon/health/evidence_source.h"

#include <algorithm>

#include "common/checks/findings.h"
#include "common/messages.h"
#include "daemon/health/verdict.h"

namespace preheat::daemon::health {
namespace {

bool passed_before(const v1::Finding& finding, std::span<const v1::Finding> previous) {
  const auto last = std::ranges::find(previous, checks::key_of(finding), checks::key_of);
  return last != previous.end() && last->outcome() == v1::PASS;
}

std::vector<v1::Finding> read_source(const std::string& name, EvidenceSource& source,
                                     const SourceQuery& query) {
  try {
    auto findings = source.read(query);
    for (auto& finding : findings) {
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

std::map<std::string, EvidenceSources::Factory>& EvidenceSources::registry() {
  static std::map<std::string, Factory> factories;
  return factories;
}

EvidenceSources::EvidenceSources(const Config& config, State& state) {
  for (const auto& [name, make] : registry()) sources_[name] = make(config, state);
}

std::vector<v1::Finding> EvidenceSources::read(const CheckOrder& order,
                                               std::span<const Device> devices,
                                               Guarded<Records>& records, Deadline deadline) {
  records.lock()->retain_sources([&](const std::string& name) { return sources_.contains(name); });
  std::vector<v1::Finding> all;
  for (const auto& [name, source] : sources_) {
    const auto previous = records.lock()->source_findings(name, devices);
    auto findings = read_source(name, *source, {order, devices, previous, deadline});
    records.lock()->record_source_findings(name, devices, findings);
    merge_findings(all, std::move(findings));
  }
  return all;
}

void EvidenceSources::collect(Scrape& scrape) const {
  for (const auto& [name, source] : sources_) source->collect(scrape);
}

}  // namespace preheat::daemon::health
