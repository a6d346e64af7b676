/// Serves /metrics over HTTP.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/metrics/scrape.h"

namespace prometheus {

class Exposer;
}  // namespace prometheus

namespace preheat::daemon {

class MetricsEndpoint {
 public:
  /// Port 0 takes any free one. Throws Fault::bad_input when it cannot listen.
  MetricsEndpoint(const std::string& address, std::function<void(Scrape&)> collect);
  /// Ends the collecting. The port stays taken until the process exits.
  ~MetricsEndpoint();

  /// HOST:PORT, with the port that it got.
  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  class Collector;

  std::shared_ptr<Collector> collector_;
  std::unique_ptr<prometheus::Exposer> exposer_;
  std::string address_;
};

}  // namespace preheat::daemon
