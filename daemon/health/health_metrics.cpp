#include "daemon/health/health_metrics.h"

#include <algorithm>
#include <array>

#include "common/messages.h"

namespace preheat::daemon {
namespace {

using v1::Figure;

constexpr std::array outcomes{v1::PASS,    v1::SLOW, v1::WRONG_ANSWER,  v1::HUNG,
                              v1::MISSING, v1::BUSY, v1::COULD_NOT_TELL};

void collect_figure(const Figure& figure, Labels labels, Scrape& scrape) {
  const auto quantity = figure.quantity();
  const bool is_arithmetic = quantity == Figure::FP32_ARITHMETIC ||
                             quantity == Figure::FP64_ARITHMETIC ||
                             quantity == Figure::SUSTAINED_ARITHMETIC;
  const std::string unit = is_arithmetic ? "flops_per_second" : "bytes_per_second";
  labels["quantity"] = name_of(quantity);
  scrape.gauge("preheat_check_" + unit, "A rate that the device's last check measured.",
               figure.value(), labels);
  if (!figure.has_floor()) return;
  scrape.gauge("preheat_check_floor_" + unit, "The least rate that would have passed.",
               figure.floor(), labels);
}

void collect_finding(const v1::Finding& finding, bool answers, Scrape& scrape) {
  const Labels device{
      {"device", finding.uuid().empty() ? lower_case(finding.device()) : finding.uuid()}};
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
  if (!answers) return;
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

void HealthMetrics::collect(const std::optional<v1::Verdict>& standing,
                            std::span<const v1::Gpu> answering, Scrape& scrape) const {
  auto totals = *totals_.lock();
  for (const auto outcome : outcomes) {
    scrape.counter("preheat_checks_total", "Checks that did more than reuse passes.",
                   totals.measured[outcome], {{"outcome", name_of(outcome)}});
  }
  scrape.counter("preheat_checks_seconds_total", "The time that those checks took.",
                 totals.seconds);
  scrape.counter("preheat_checks_reused_total", "Checks that recent passes answered.",
                 totals.reused);
  if (!standing) return;
  for (const auto& finding : standing->findings()) {
    const bool answers =
        finding.uuid().empty() || std::ranges::count(answering, finding.uuid(), &v1::Gpu::uuid) > 0;
    collect_finding(finding, answers, scrape);
  }
}

}  // namespace preheat::daemon
