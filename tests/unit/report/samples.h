/// Made-up nodes and results for the report's tests.
#pragma once

#include <fmt/core.h>

#include "preheat/v1/report.pb.h"

namespace preheat::client {

/// Its GPUs have passed a check.
inline v1::Report::Node& add_node(v1::Report& report, const std::string& name, int gpus = 1,
                                  const std::string& model = "H100") {
  report.set_from_host_list(true);
  auto& node = *report.add_nodes();
  auto& status = *node.mutable_status();
  status.set_name(name);
  status.mutable_verdict()->set_outcome(v1::PASS);
  for (int index = 0; index < gpus; ++index) {
    auto& gpu = *status.add_gpus();
    gpu.set_uuid(fmt::format("GPU-{}-{}", name, index));
    gpu.set_model(model);
    gpu.set_pci_address(fmt::format("0000:{:02x}:00.0", 0x3b + index));
    gpu.set_driver("580.65");
    auto& finding = *status.mutable_verdict()->add_findings();
    finding.set_device(fmt::format("GPU {}", index));
    finding.set_uuid(gpu.uuid());
    finding.set_model(model);
    finding.set_outcome(v1::PASS);
    auto& figure = *finding.add_figures();
    figure.set_quantity(v1::Figure::MEMORY_BANDWIDTH);
    figure.set_value(3e12);
  }
  return node;
}

inline v1::Finding& fail_gpu(v1::Report::Node& node, int index, v1::Outcome outcome) {
  auto& verdict = *node.mutable_status()->mutable_verdict();
  auto& finding = *verdict.mutable_findings(index);
  verdict.set_outcome(outcome);
  finding.set_outcome(outcome);
  finding.set_reason(finding.uuid() + " failed");
  return finding;
}

/// One rank, on the node's first GPU. It is older than the results that the node has already.
inline v1::BenchResult& add_result(v1::Report::Node& node, v1::Benchmark benchmark, double rate) {
  auto& result = *node.add_results();
  result.mutable_request()->set_benchmark(benchmark);
  result.mutable_request()->set_precision(v1::FP32);
  result.set_verified(true);
  result.set_ranks(1);
  result.set_throughput_bytes_per_second(rate);
  auto& rank = *result.add_rank_reports();
  rank.set_host(node.status().name());
  rank.set_device(node.status().gpus(0).model());
  rank.set_gpu_uuid(node.status().gpus(0).uuid());
  rank.set_bytes_moved(rate);
  rank.mutable_compute_seconds()->set_median(1);
  if (benchmark == v1::ROOFLINE) {
    rank.mutable_roofline()->set_memory_bytes_per_second(rate);
    rank.mutable_roofline()->set_fp32_flops_per_second(60e12);
    rank.mutable_roofline()->set_fp64_flops_per_second(30e12);
  }
  return result;
}

inline v1::LinkFigures link_figures(double bytes_per_second) {
  v1::LinkFigures figures;
  figures.set_bytes_per_second(bytes_per_second);
  figures.set_latency_seconds(2e-6);
  return figures;
}

/// A share of a survey, in which the node's median link has 20 GB/s.
inline v1::BenchResult& add_survey(v1::Report::Node& node, std::uint32_t nodes) {
  auto& result = add_result(node, v1::LINKS, 20e9);
  result.mutable_request()->set_message_bytes(4 << 20);
  result.mutable_share()->set_nodes(nodes);
  *result.mutable_link_survey()->mutable_typical() = link_figures(20e9);
  return result;
}

inline void add_link(v1::BenchResult& result, const std::string& partner, double rate) {
  auto& link = *result.mutable_link_survey()->add_links();
  link.set_first(result.rank_reports(0).host());
  link.set_second(partner);
  *link.mutable_figures() = link_figures(rate);
}

inline void add_slow_link(v1::BenchResult& result, const std::string& first,
                          const std::string& second) {
  auto& fault = *result.mutable_link_survey()->add_faults();
  fault.add_ends(first);
  fault.add_ends(second);
  *fault.mutable_figures() = link_figures(5e9);
  fault.set_relative_bandwidth(0.25);
}

}  // namespace preheat::client
