#include "common/benchmarks/roofline_summary.h"

#include <fmt/core.h>

#include "common/messages.h"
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

}  // namespace

std::string summarize_rooflines(const v1::BenchResult& result) {
  std::string text;
  for (const auto& report : result.rank_reports()) {
    if (!report.has_roofline()) continue;
    const auto& device = report.gpu_uuid().empty() ? report.device() : report.gpu_uuid();
    text += fmt::format("rank {} on {} ({})\n{}", report.rank(), printable(report.host()),
                        printable(device),
                        table_of(report.roofline(), result.request().precision()).render(2));
  }
  return text;
}

}  // namespace preheat
