#include "daemon/health/health_metrics.h"

#include <algorithm>
#include <array>

#include "common/checks/findings.h"
#include "common/checks/quantities.h"
#include "common/messages.h"

namespace preheat::daemon::health {
namespace {

constexpr std::array outcomes{v1::PASS,           v1::SLOW,    v1::WRONG_ANSWER,
                              v1::HUNG,           v1::MISSING, v1::BUSY,
                              v1::COULD_NOT_TELL, v1::FAULTY,  v1::UNUSABLE};

void collect_figure(const v1::Figure& figure, Labels labels, Scrape& scrape) {
  const auto* spec = checks::find_quantity(figure.quantity());
  if (spec == nullptr) return;
  const std::string unit(spec->unit.metric);
  labels["quantity"] = name_of(spec->quantity);
  scrape.gauge("preheat_check_" + unit, "A rate that the device's last check measured.",
               figure.value(), labels);
  if (!figure.has_floor()) return;
  scrape.gauge("preheat_check_floor_" + unit, "The minimum rate that would have passed.",
               figure.floor(), labels);
}

void collect_fault(const v1::Fault& fault, Labels labels, Scrape& scrape) {
  labels["cause"] = name_of(fault.cause());
  scrape.gauge("preheat_fault_first_seen_timestamp_seconds", "Since when the fault has lasted.",
               unix_seconds(fault.first_seen_at()), labels);
  scrape.gauge("preheat_fault_repeated", "Whether the node had recovered less than a week before.",
               fault.repeated() ? 1 : 0, labels);
  labels["next_step"] = name_of(fault.next_step());
  scrape.gauge("preheat_fault", "A confirmed fault that has not been cured.", 1, labels);
}

void collect_finding(const v1::Finding& finding, bool responds, Scrape& scrape) {
  const Labels device{{"device", checks::key_of(finding)}};
  for (const auto outcome : outcomes) {
    auto labels = device;
    labels["outcome"] = name_of(outcome);
    scrape.gauge("preheat_check_outcome", "1 for the outcome of the device's last check.",
                 finding.outcome() == outcome ? 1 : 0, labels);
  }
  scrape.gauge("preheat_check_hardware_fault",
               "Whether that outcome is a confirmed hardware fault.",
               finding.blame() == v1::HARDWARE ? 1 : 0, device);
  scrape.gauge("preheat_check_timestamp_seconds", "When the device was last checked.",
               unix_seconds(finding.found_at()), device);
  for (const auto& fault : finding.faults()) collect_fault(fault, device, scrape);
  if (!responds) return;
  for (const auto& figure : finding.figures()) collect_figure(figure, device, scrape);
}

}  // namespace

void HealthMetrics::count(const v1::Verdict& verdict) {
  const auto totals = totals_.lock();
  if (verdict.reused()) {
    ++totals->reused;
    return;
  }
  ++totals->measured[verdict.outcome()];
  totals->seconds += verdict.seconds();
}

void HealthMetrics::collect(const std::optional<v1::Verdict>& latest,
                            std::span<const v1::Gpu> responding, Scrape& scrape) const {
  auto totals = *totals_.lock();
  for (const auto outcome : outcomes) {
    scrape.counter("preheat_checks_total", "Checks that did more than reuse passes.",
                   totals.measured[outcome], {{"outcome", name_of(outcome)}});
  }
  scrape.counter("preheat_checks_seconds_total", "The time that those checks took.",
                 totals.seconds);
  scrape.counter("preheat_checks_reused_total", "Checks that only reused recent passes.",
                 totals.reused);
  if (!latest) return;
  for (const auto& finding : latest->findings()) {
    const bool responds =
        std::ranges::all_of(checks::affected_gpus(finding), [&](const std::string& uuid) {
          return std::ranges::count(responding, uuid, &v1::Gpu::uuid) > 0;
        });
    collect_finding(finding, responds, scrape);
  }
}

}  // namespace preheat::daemon::health
