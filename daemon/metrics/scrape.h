/// Collects the samples of one scrape.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <prometheus/metric_family.h>

namespace preheat::daemon {

using Labels = std::map<std::string, std::string>;

/// Collectors read only what the daemon holds in memory, so that nothing can hang a scrape. A value
/// that was not measured is left out.
class Scrape {
 public:
  void gauge(const std::string& name, const char* help, double value, const Labels& labels = {});
  void counter(const std::string& name, const char* help, double value, const Labels& labels = {});
  void add(std::vector<prometheus::MetricFamily> families);

  [[nodiscard]] std::vector<prometheus::MetricFamily> take() { return std::move(families_); }

 private:
  prometheus::ClientMetric& sample(const std::string& name, const char* help,
                                   prometheus::MetricType type, const Labels& labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace preheat::daemon
