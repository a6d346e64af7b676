#include "daemon/metrics/endpoint.h"

#include <prometheus/exposer.h>

#include "common/error.h"
#include "common/guarded.h"

namespace preheat::daemon {

class MetricsEndpoint::Collector final : public prometheus::Collectable {
 public:
  explicit Collector(std::function<void(Scrape&)> collect) : collect_(std::move(collect)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    Scrape scrape;
    if (const auto collect = collect_.lock(); *collect) (*collect)(scrape);
    return scrape.take();
  }
  void stop() { *collect_.lock() = nullptr; }

 private:
  Guarded<std::function<void(Scrape&)>> collect_;
};

MetricsEndpoint::MetricsEndpoint(const std::string& address, std::function<void(Scrape&)> collect)
    : collector_(std::make_shared<Collector>(std::move(collect))) {
  try {
    // A client that connects and says nothing holds a thread until the time-out.
    exposer_ = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", address, "num_threads", "8", "request_timeout_ms", "2000"});
  } catch (const std::exception&) {
    fail(Fault::bad_input,
         "cannot serve metrics on {}: the port is taken, or the address is not this node's",
         address);
  }
  exposer_->RegisterCollectable(collector_);
  address_ = fmt::format("{}:{}", address.substr(0, address.rfind(':')),
                         exposer_->GetListeningPorts().at(0));
}

MetricsEndpoint::~MetricsEndpoint() {
  collector_->stop();
  // Its server takes two seconds to notice a stop, in which jobs would start unmanaged.
  [[maybe_unused]] static const auto* volatile left_to_the_exit = exposer_.release();
}

}  // namespace preheat::daemon
