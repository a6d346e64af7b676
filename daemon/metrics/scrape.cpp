#include "daemon/metrics/scrape.h"

#include <algorithm>

namespace preheat::daemon {

prometheus::ClientMetric& Scrape::sample(const std::string& name, const char* help,
                                         prometheus::MetricType type, const Labels& labels) {
  auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
  if (family == families_.end()) family = families_.insert(family, {name, help, type, {}});
  auto& metric = family->metric.emplace_back();
  for (const auto& [label, value] : labels) metric.label.push_back({label, value});
  return metric;
}

void Scrape::gauge(const std::string& name, const char* help, double value, const Labels& labels) {
  sample(name, help, prometheus::MetricType::Gauge, labels).gauge.value = value;
}

void Scrape::counter(const std::string& name, const char* help, double value,
                     const Labels& labels) {
  sample(name, help, prometheus::MetricType::Counter, labels).counter.value = value;
}

void Scrape::add(std::vector<prometheus::MetricFamily> families) {
  std::ranges::move(families, std::back_inserter(families_));
}

}  // namespace preheat::daemon
