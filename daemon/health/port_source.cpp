// Evidence from the InfiniBand and RoCE ports.
#include <set>

#include "daemon/health/evidence_source.h"
#include "daemon/health/link_history.h"

namespace preheat::daemon::health {
namespace {

class PortSource final : public EvidenceSource {
 public:
  PortSource(const Config& config, const std::string& stored) : config_(config.check) {
    if (!records_.ParseFromString(stored)) records_.Clear();
  }

  std::vector<v1::Finding> read(const SourceQuery& query) override {
    if (!query.reading.ports) return {query.previous.begin(), query.previous.end()};
    const auto& ports = *query.reading.ports;
    const auto now = query.reading.began.wall.seconds();
    std::vector<v1::Finding> findings;
    for (const auto& port : ports) {
      if (const auto* record = record_link(records_, port.id(), port, now)) {
        findings.push_back(
            finding_on(port.id(), link_problem(port, *record, siblings_rate(port, ports), now)));
      }
    }
    for (const auto& id : known_ports()) {
      if (std::ranges::count(ports, id, &internal::LinkState::id) > 0) continue;
      findings.push_back(finding_on(
          id, LinkProblem{"is missing; if it was taken out, run preheat check --reset-baseline"}));
    }
    return findings;
  }

  /// One flap is no fault, but it may well have ended a job.
  void add_incidents(const JobPeriod& job, std::vector<Incident>& incidents) const override {
    for (const auto& [id, record] : records_.links()) {
      const auto flaps = record.counters().find("link_downed");
      if (flaps == record.counters().end()) continue;
      for (const auto& increase : flaps->second.increases()) {
        Incident incident{.text = fmt::format("Port {} went down", id)};
        incident.at.set_seconds(increase.unix_seconds());
        // The counter may first be read after the job's end.
        if (increase.amount() > 0 && incident.at.seconds() >= job.started_at.seconds())
          incidents.push_back(incident);
      }
    }
  }

  void forget(std::span<const Device> /*devices*/, bool is_whole_node,
              const Reading& reading) override {
    if (!is_whole_node) return;
    records_.Clear();
    if (!reading.ports) return;
    for (const auto& port : *reading.ports) accept_link(records_, port.id(), port);
  }

  void collect(const Reading& reading, std::span<const Device> /*gpus*/,
               Scrape& scrape) const override {
    if (!reading.ports) return;
    for (const auto& id : known_ports()) {
      const auto port = std::ranges::find(*reading.ports, id, &internal::LinkState::id);
      const bool is_up = port != reading.ports->end() && port->is_up();
      scrape.gauge("preheat_port_up", "Whether a port that has been up is up.", is_up ? 1 : 0,
                   {{"port", id}});
      if (is_up && port->bytes_per_second() > 0) {
        scrape.gauge("preheat_port_rate_bytes_per_second", "The rate that the port has negotiated.",
                     port->bytes_per_second(), {{"port", id}});
      }
      for (const auto& [name, counter] : records_.links().at(id).counters()) {
        scrape.counter("preheat_port_errors_total", "The port's error counters.",
                       static_cast<double>(counter.value()), {{"port", id}, {"counter", name}});
      }
    }
  }

  [[nodiscard]] std::string stored() const override { return records_.SerializeAsString(); }

 private:
  [[nodiscard]] std::set<std::string> known_ports() const {
    std::set<std::string> ids;
    for (const auto& [id, record] : records_.links()) ids.insert(id);
    return ids;
  }

  [[nodiscard]] v1::Finding finding_on(const std::string& id,
                                       const std::optional<LinkProblem>& problem) const {
    const Device port{.name = "Port " + id};
    auto finding = port.finding(v1::PASS);
    if (problem && is_booting(config_)) {
      finding = port.finding(v1::COULD_NOT_TELL, "may still be starting: it " + problem->text);
    } else if (problem) {
      finding = port.finding(v1::FAULTY, problem->text, v1::SHARED_RESOURCE);
      add_fault(finding, v1::Fault::PORT, problem->may_pass ? v1::Fault::WAIT : v1::Fault::SERVICE);
    }
    finding.mutable_component()->set_kind(v1::Component::PORT);
    finding.mutable_component()->set_id(id);
    return finding;
  }

  const CheckConfig& config_;
  v1::LinkRecords records_;
};

const SourceRegistration<PortSource> port_source("port");

}  // namespace
}  // namespace preheat::daemon::health
