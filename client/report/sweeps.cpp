#include "client/report/sweeps.h"

#include "client/report/sections.h"
#include "common/benchmarks/comparison.h"
#include "common/text.h"

namespace preheat::client {
namespace {

std::string with_hardware(const std::string& text, const Kind& kind) {
  return kind.hardware.empty() ? text : text + "; " + kind.hardware;
}

/// The rates at each message size, for the benchmarks that measure a range of sizes in one run.
std::map<Kind, std::map<double, std::vector<double>>> message_sweeps(const v1::Report& report) {
  std::map<Kind, std::map<double, std::vector<double>>> sweeps;
  for (const auto& node : report.nodes()) {
    for (const auto& result : node.results()) {
      const auto kind = kind_of(result);
      const auto add = [&](std::uint64_t bytes, double rate) {
        if (is_measured(rate)) sweeps[kind][static_cast<double>(bytes)].push_back(rate);
      };
      for (const auto& point : result.allreduce().points()) {
        add(point.bytes(), point.bus_bytes_per_second());
      }
      for (const auto& point : result.link_survey().points()) {
        add(point.bytes(), point.typical_bytes_per_second());
      }
    }
  }
  return sweeps;
}

Html message_curves(const v1::Report& report) {
  std::vector<Curve> curves;
  for (const auto& [kind, sizes] : message_sweeps(report)) {
    if (sizes.size() < 2) continue;
    auto& curve = curves.emplace_back(Curve{kind.name, with_hardware(kind.setting, kind)});
    for (const auto& [bytes, rates] : sizes) curve.points[bytes] = median_of(rates);
  }
  if (curves.empty()) return {};
  return Html(
      "<h3>Messages <small>an all-reduce's bus bandwidth, or the typical link's bandwidth</small>"
      "</h3>\n{}",
      draw_curves(rate_by_size("The message's size", std::move(curves))));
}

}  // namespace

std::vector<std::vector<const Comparison*>> find_sweeps(
    const std::vector<Comparison>& comparisons) {
  std::map<decltype(Kind().sweep()), std::map<double, const Comparison*>> all;
  for (const auto& each : comparisons) {
    if (each.kind.bytes > 0) all[each.kind.sweep()].emplace(each.kind.bytes, &each);
  }
  std::vector<std::vector<const Comparison*>> sweeps;
  for (const auto& [key, sizes] : all) {
    if (sizes.size() < 3) continue;
    auto& sweep = sweeps.emplace_back();
    for (const auto& [bytes, comparison] : sizes) sweep.push_back(comparison);
  }
  return sweeps;
}

std::vector<Curve> scaling_curves(const v1::Report& report) {
  struct Runs {
    bool adds_up = true;
    std::map<unsigned, std::vector<double>> rates_by_nodes;
  };
  std::map<Kind, Runs> problems;
  for (const auto& node : report.nodes()) {
    for (const auto& result : node.results()) {
      const auto rate = whole_run_rate(result);
      // Links within one node are not the network's.
      const bool needs_nodes = definition_of(result.request()).ranks() == RankCount::two_or_more;
      if (!result.verified() || !is_measured(rate.value) || (needs_nodes && !spans_nodes(result))) {
        continue;
      }
      auto& runs = problems[kind_on_any_nodes(result)];
      runs.adds_up = rate.adds_up;
      runs.rates_by_nodes[std::max(result.share().nodes(), 1U)].push_back(rate.value);
    }
  }
  std::vector<Curve> curves;
  for (const auto& [kind, runs] : problems) {
    if (runs.rates_by_nodes.size() < 2) continue;
    const auto& [base_nodes, base_rates] = *runs.rates_by_nodes.begin();
    const double base = median_of(base_rates);
    auto& curve = curves.emplace_back(Curve{kind.name, with_hardware(kind.setting, kind)});
    for (const auto& [nodes, rates] : runs.rates_by_nodes) {
      curve.points[nodes] = scaling_efficiency(
          {base}, base_nodes, {.value = median_of(rates), .adds_up = runs.adds_up}, nodes);
    }
  }
  std::ranges::stable_sort(curves, std::greater(),
                           [](const Curve& curve) { return curve.points.size(); });
  return curves;
}

Html sweeps_section(const Assessment& assessment) {
  std::map<std::string, std::vector<Curve>> by_hardware;
  for (const auto& sweep : find_sweeps(assessment.comparisons)) {
    const auto& kind = sweep.front()->kind;
    auto& curve = by_hardware[kind.hardware].emplace_back(Curve{kind.name, kind.other_settings});
    for (const auto* size : sweep) curve.points[size->kind.bytes] = size->median;
  }
  auto section = message_curves(assessment.report);
  for (auto& [hardware, curves] : by_hardware) {
    section.add("<h3>{} <small>the median of the nodes that ran each size</small></h3>\n{}",
                hardware.empty() ? "The network" : hardware,
                draw_curves(rate_by_size("The problem's size", std::move(curves))));
  }
  return section;
}

Html scaling_section(const v1::Report& report) {
  const auto plot = draw_curves(
      {.x_title = "Nodes",
       .x_text = [](double nodes) { return counted(static_cast<std::size_t>(nodes), "node"); },
       .y_text = [](double efficiency) { return fmt::format("{:.0f}%", 100 * efficiency); },
       .curves = scaling_curves(report)});
  if (plot.empty()) return {};
  return Html(
      "{}<p class=aside>The efficiency is the whole run's rate for each node, over that on the "
      "fewest nodes. A network's bandwidth is not divided by the nodes. Ranks are those of one "
      "node.</p>\n",
      plot);
}

}  // namespace preheat::client
