/// Nodes as an acceptance run sees them, and a network that answers as the benchmarks would.
#pragma once

#include <gmock/gmock.h>

#include "client/accept/network.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr auto accepted = Acceptance::ACCEPTED;
constexpr auto rejected = Acceptance::REJECTED;
constexpr auto incomplete = Acceptance::INCOMPLETE;

/// Each GPU's speed, over a healthy one's.
using Speeds = std::vector<double>;

inline v1::NodeStatus status_of(const std::string& name, std::size_t gpus,
                                const std::string& model = "H100") {
  v1::NodeStatus status;
  status.set_name(name);
  for (std::size_t index = 0; index < gpus; ++index) {
    auto& gpu = *status.add_gpus();
    gpu.set_uuid(fmt::format("GPU-{}-{}", name, index));
    gpu.set_model(model);
    gpu.set_serial(fmt::format("S-{}-{}", name, index));
    gpu.set_device_file(fmt::format("/dev/nvidia{}", index));
  }
  return status;
}

inline v1::Verdict passing_verdict(const Speeds& speeds) {
  v1::Verdict verdict;
  for (const double speed : speeds) {
    auto& finding = *verdict.add_findings();
    finding.set_device(gpu_name(verdict.findings_size() - 1));
    finding.set_outcome(v1::PASS);
    auto& figure = *finding.add_figures();
    figure.set_quantity(v1::Figure::MEMORY_BANDWIDTH);
    figure.set_value(3e12 * speed);
  }
  return verdict;
}

inline void add_round(NodeRecord& record, const Speeds& speeds) {
  record.add_verdict(passing_verdict(speeds));
  for (const auto part : {Acceptance::REDUCE, Acceptance::STENCIL}) {
    v1::BenchResult result;
    result.set_verified(true);
    *result.mutable_request() = request_for(part, record.array_bytes());
    for (const double speed : speeds) {
      auto& rank = *result.add_rank_reports();
      rank.set_gpu_uuid(record.node().gpus(result.rank_reports_size() - 1).uuid());
      rank.set_bytes_moved(2e9);
      rank.mutable_compute_seconds()->set_median(1e-3 / speed);
    }
    record.add_result(part, result);
  }
  record.add_round(60);
}

struct Batch {
  /// Adds n1, n2 and so on, burned in.
  NodeRecord& add(const Speeds& speeds = {1, 1}, int rounds = 2, const std::string& model = "H100",
                  bool is_reference = false) {
    auto& record = records.emplace_back(fmt::format("n{}", records.size() + 1), is_reference);
    record.add_status(status_of(record.name(), speeds.size(), model));
    for (int round = 0; round < rounds; ++round) add_round(record, speeds);
    return record;
  }
  NodeRecord& add_reference(const Speeds& speeds = {1, 1}) { return add(speeds, 1, "H100", true); }
  void add_healthy(int count) {
    while (count-- > 0) add();
  }

  [[nodiscard]] double speed_of(const std::string& host) const {
    return adapters.contains(host) ? adapters.at(host) : 1;
  }

  v1::BenchResult answer(const std::vector<std::string>& hosts, const v1::BenchRequest& request) {
    v1::BenchResult result;
    *result.mutable_request() = request;
    result.set_verified(true);
    result.mutable_communication()->set_buffers(buffers);
    double slowest = 1;
    for (const auto& host : hosts) slowest = std::min(slowest, speed_of(host));
    result.set_throughput_bytes_per_second(4e10 * slowest);
    const std::string rail = request.between_gpus() ? "/gpu0" : "";
    // Each node with the next three.
    for (std::size_t one = 0; request.benchmark() == v1::LINKS && one < hosts.size(); ++one) {
      for (auto other = one + 1; other < std::min(hosts.size(), one + 4); ++other) {
        auto& link = *result.mutable_link_survey()->add_links();
        link.set_first(hosts[one] + rail);
        link.set_second(hosts[other] + rail);
        link.mutable_figures()->set_bytes_per_second(
            2e10 * std::min(speed_of(link.first()), speed_of(link.second())));
      }
    }
    runs.push_back(fmt::format("{}{} {}", name_of(request.benchmark()), rail, join(hosts, ",")));
    spoil(result);
    return result;
  }

  Acceptance finish() {
    test_network(records, criteria,
                 {.run = [&](auto& hosts, auto& request, auto) { return answer(hosts, request); },
                  .progress = [](auto&) {},
                  .is_interrupted = [&] { return is_interrupted; }});
    auto acceptance = conclude(records, criteria);
    *acceptance.mutable_started_at() = *acceptance.mutable_finished_at() = timestamp_now();
    return acceptance;
  }

  std::vector<NodeRecord> records;
  Criteria criteria;
  /// The speeds of those that are not healthy, by host or rail.
  std::map<std::string, double> adapters;
  std::string buffers = "host";
  std::function<void(v1::BenchResult&)> spoil = [](auto&) {};
  bool is_interrupted = false;
  std::vector<std::string> runs;
};

inline Acceptance healthy_result(int nodes) {
  Batch batch;
  batch.add_healthy(nodes);
  return batch.finish();
}

inline std::vector<Acceptance::Outcome> outcomes_of(const Acceptance& acceptance) {
  std::vector<Acceptance::Outcome> outcomes;
  for (const auto& node : acceptance.nodes()) outcomes.push_back(node.outcome());
  return outcomes;
}

}  // namespace preheat::client
