// The roofline benchmark's options, validation, text and metrics.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/benchmarks/summary.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat {
namespace {

std::string bandwidth(double rate) { return format_rate(rate, "B/s"); }
std::string flops(double rate) { return format_rate(rate, "FLOP/s"); }

std::string describe_link(const v1::Roofline::Link& link) {
  auto text = fmt::format("{} to the GPU, {} back", bandwidth(link.to_device_bytes_per_second()),
                          bandwidth(link.to_host_bytes_per_second()));
  if (link.has_both_ways_bytes_per_second()) {
    text += fmt::format(", {} each way at once", bandwidth(link.both_ways_bytes_per_second()));
  }
  return text;
}

std::string describe_launches(const v1::Roofline& roofline) {
  auto text = format_duration(Seconds(roofline.stream_launch_seconds()));
  if (!roofline.has_graph_launch_seconds()) return text;
  return fmt::format("{} in a stream, {} in a graph", text,
                     format_duration(Seconds(roofline.graph_launch_seconds())));
}

Table table_of(const v1::Roofline& roofline, v1::Precision precision) {
  Table table;
  table.add({"memory", bandwidth(roofline.memory_bytes_per_second()) + ", read plus written"});
  table.add({"fp32", flops(roofline.fp32_flops_per_second())});
  table.add({"fp64", flops(roofline.fp64_flops_per_second())});
  if (roofline.has_pinned()) table.add({"pinned", describe_link(roofline.pinned())});
  if (roofline.has_pageable()) table.add({"pageable", describe_link(roofline.pageable())});
  for (const auto& peer : roofline.peers()) {
    table.add(
        {"peer", fmt::format("{} to {}, {} back{}", bandwidth(peer.to_peer_bytes_per_second()),
                             peer.gpu_uuid(), bandwidth(peer.from_peer_bytes_per_second()),
                             peer.direct() ? "" : ", through the host")});
  }
  table.add({"launch", describe_launches(roofline)});
  for (const auto& point : roofline.intensities()) {
    table.add(
        {fmt::format("{:g} FLOP/B", point.flops_per_byte()),
         fmt::format("{} in {}, reading {}", flops(point.flops_per_second()), name_of(precision),
                     bandwidth(point.flops_per_second() / point.flops_per_byte()))});
  }
  return table;
}

void export_roofline(const GaugeLabels& labels, const v1::Roofline& roofline,
                     const AddGauge& gauge) {
  gauge("preheat_roofline_memory_bytes_per_second", "A copy's bytes, read plus written.",
        roofline.memory_bytes_per_second(), labels);
  for (const auto& [precision, rate] : {std::pair{"fp32", roofline.fp32_flops_per_second()},
                                        {"fp64", roofline.fp64_flops_per_second()}}) {
    gauge("preheat_roofline_flops_per_second", "Floating-point operations in multiply-adds.", rate,
          with_label(labels, "precision", precision));
  }
  const auto transfers = [&](const char* partner, double inwards, double outwards) {
    for (const auto& [direction, rate] : {std::pair{"in", inwards}, {"out", outwards}}) {
      gauge("preheat_roofline_transfer_bytes_per_second", "Copies into and out of the GPU.", rate,
            with_label(with_label(labels, "partner", partner), "direction", direction));
    }
  };
  for (const auto& [partner, link] :
       {std::pair{"pinned", &roofline.pinned()}, {"pageable", &roofline.pageable()}}) {
    if (link->to_device_bytes_per_second() == 0) continue;
    transfers(partner, link->to_device_bytes_per_second(), link->to_host_bytes_per_second());
  }
  if (!roofline.peers().empty()) {
    const auto slowest =
        std::ranges::min(roofline.peers(), {}, &v1::Roofline::Peer::to_peer_bytes_per_second);
    transfers("slowest_peer", slowest.from_peer_bytes_per_second(),
              slowest.to_peer_bytes_per_second());
  }
  const auto launch = [&](const char* way, double seconds) {
    gauge("preheat_roofline_launch_seconds", "The time for each of many empty kernels.", seconds,
          with_label(labels, "launch", way));
  };
  launch("stream", roofline.stream_launch_seconds());
  if (roofline.has_graph_launch_seconds()) launch("graph", roofline.graph_launch_seconds());
}

class RooflineDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override {
    return "Each device's memory, arithmetic, transfer and launch ceilings";
  }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& request) const override {
    return with_device_options(request, {memory_limit_option(request)});
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::any; }

  [[nodiscard]] bool uses_device() const override { return true; }

  void validate(const v1::BenchRequest& request) const override {
    require_at_most("samples", request.samples(), 1000);
  }

  void refuse_own_fields(const v1::BenchRequest& /*other*/) const override {}

  void fill_defaults(v1::BenchRequest& request) const override {
    if (request.samples() == 0) request.set_samples(request.backend() == v1::CPU ? 3 : 9);
  }

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& request) const override {
    const auto limit = request.memory_limit_bytes();
    return limit == 0 ? "all ceilings" : "all ceilings, within " + format_bytes(limit);
  }

  /// The two arrays of its copy.
  [[nodiscard]] double problem_bytes(const v1::BenchRequest& request) const override {
    const auto limit = request.memory_limit_bytes();
    return static_cast<double>(limit == 0 ? 2 * gibibyte : std::min(limit, 2 * gibibyte));
  }

  void clear_size(v1::BenchRequest& request) const override { request.clear_memory_limit_bytes(); }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    auto text = summarize_device_run(result);
    for (const auto& report : result.rank_reports()) {
      if (!report.has_roofline()) continue;
      const auto& device = report.gpu_uuid().empty() ? report.device() : report.gpu_uuid();
      text += fmt::format("rank {} on {} ({})\n{}", report.rank(), printable(report.host()),
                          printable(device),
                          table_of(report.roofline(), result.request().precision()).render(2));
    }
    return text;
  }

  void export_backend(const v1::BenchResult& result, const GaugeLabels& labels,
                      const AddGauge& gauge) const override {
    gauge("preheat_roofline_timestamp_seconds", "When the roofline was measured.",
          unix_seconds(result.finished_at()), labels);
    // Only the first rank on each device is exported.
    std::set<std::string> devices;
    for (const auto& rank : result.rank_reports()) {
      if (!rank.has_roofline() || !devices.insert(rank.gpu_uuid()).second) continue;
      export_roofline(with_label(labels, "uuid", rank.gpu_uuid()), rank.roofline(), gauge);
    }
  }
};

}  // namespace

const BenchmarkDefinition& roofline_definition() {
  static const RooflineDefinition definition;
  return definition;
}

}  // namespace preheat
