// Start-up phases as stacked bars: those of the last benchmark, and the start-up benchmark's own.
#include <array>
#include <map>

#include "client/report/sections.h"
#include "common/benchmarks/startup.h"
#include "common/text.h"

namespace preheat::client {
namespace {

using Phases = google::protobuf::RepeatedPtrField<v1::StartupPhase>;

constexpr std::size_t max_groups = 8;
constexpr std::size_t max_nodes_drawn = 4;
constexpr std::size_t max_advice = 6;
constexpr std::array<std::string_view, 6> known_phases{"process", "mpi",         "driver",
                                                       "context", "module_load", "first_kernel"};

struct Start {
  std::string label;
  const Phases* phases;

  [[nodiscard]] double seconds() const {
    double total = 0;
    for (const auto& phase : *phases) total += is_measured(phase.seconds()) ? phase.seconds() : 0;
    return total;
  }
};

Html bars_of(std::string_view title, std::string_view caption, const std::vector<Start>& starts) {
  const double longest = std::ranges::max(starts, {}, &Start::seconds).seconds();
  Html rows;
  for (const auto& start : starts) {
    Html bar;
    std::vector<std::string> words;
    for (const auto& phase : *start.phases) {
      if (!is_measured(phase.seconds())) continue;
      words.push_back(fmt::format("{} {}", phase.phase(), seconds_text(phase.seconds())));
      bar.add("<i class=p{} style='width:{:.2f}%' title='{}'></i>",
              std::ranges::find(known_phases, phase.phase()) - known_phases.begin(),
              100 * phase.seconds() / longest, words.back());
    }
    rows.add(
        "<tr><td class=hosts style='width:20%'>{}</td><td class=figure style='width:10%'>{}</td>"
        "<td><div class=bar>{}</div><small>{}</small></td></tr>\n",
        start.label, seconds_text(start.seconds()), bar, join(words, " · "));
  }
  return Html("<h3>{} <small>{}</small></h3>\n<table>{}</table>\n", title, caption, rows);
}

/// The slowest few, and the median one: medians of single phases would not add up to any start.
std::vector<Start> worth_drawing(std::vector<Start> starts) {
  std::ranges::stable_sort(starts, std::greater(), &Start::seconds);
  if (starts.size() <= max_nodes_drawn + 1) return starts;
  auto median = starts[starts.size() / 2];
  median.label = fmt::format("median of {}", starts.size());
  starts.resize(std::min(max_nodes_drawn, starts.size() / 2));
  starts.push_back(median);
  return starts;
}

Html last_starts(const v1::Report& report) {
  std::map<std::string, std::vector<Start>> groups;
  for (const auto& node : report.nodes()) {
    for (const auto& result : node.results()) {
      if (!result.verified() || result.startup().empty()) continue;
      const bool has_mpi =
          std::ranges::count(result.startup(), "mpi", &v1::StartupPhase::phase) > 0;
      auto& group =
          groups[fmt::format("{}, {}{}", describe_hardware(result), counted(result.ranks(), "rank"),
                             has_mpi ? " with MPI" : "")];
      if (group.empty() || group.back().label != node.status().name()) {
        group.push_back({node.status().name(), &result.startup()});
      }
    }
  }
  std::multimap<std::size_t, Html, std::greater<>> by_count;
  for (const auto& [setting, starts] : groups) {
    by_count.emplace(starts.size(), bars_of(setting, "the last benchmark, until its first kernel",
                                            worth_drawing(starts)));
  }
  Html drawn;
  std::size_t count = 0;
  for (const auto& [size, bars] : by_count) {
    if (count++ < max_groups) drawn += bars;
  }
  return drawn += left_out(count, max_groups, "more kind of start", "more kinds of start");
}

/// For each model, the median node's start in each scenario.
Html scenarios(const v1::Report& report) {
  std::map<std::string, std::map<v1::StartupScenario::Kind, std::vector<Start>>> models;
  std::map<std::string, std::vector<std::string>> advice;
  for (const auto& node : report.nodes()) {
    for (const auto* result : current_results(node)) {
      if (!result->verified()) continue;
      for (const auto& scenario : result->scenarios()) {
        if (!scenario.has_seconds()) continue;
        models[describe_hardware(*result)][scenario.kind()].push_back(
            {std::string(describe_scenario(scenario.kind())), &scenario.phases()});
      }
      for (const auto& sentence : result->advice())
        advice[sentence].push_back(node.status().name());
    }
  }
  Html drawn;
  for (auto& [model, kinds] : models) {
    std::vector<Start> medians;
    for (auto& [kind, starts] : kinds) {
      std::ranges::stable_sort(starts, {}, &Start::seconds);
      medians.push_back(starts[starts.size() / 2]);
    }
    drawn +=
        bars_of(model, "one workload started in several ways, each on its median node", medians);
  }
  std::size_t count = 0;
  for (const auto& [sentence, nodes] : advice) {
    if (count++ < max_advice) drawn.add("<p><b>{}:</b> {}</p>\n", host_list(nodes), sentence);
  }
  return drawn += left_out(count, max_advice, "more piece of advice", "more pieces of advice");
}

}  // namespace

Html startup_section(const v1::Report& report) {
  Html section("{}{}", last_starts(report), scenarios(report));
  if (!section.empty()) {
    Html legend;
    for (std::size_t index = 0; index < known_phases.size(); ++index) {
      legend.add("<span><i class=p{}></i>{}</span>", index, known_phases.at(index));
    }
    section.add("<p class=legend>{}</p>\n", legend);
  }
  // A run across nodes keeps no node's own phases.
  section += absent(
      report, "start-up phases",
      nodes_without_result(report, [](const auto& result) { return !result.startup().empty(); }),
      Html("To measure them, on the node alone: <code>preheat bench reduce</code>"));
  const auto lacking = nodes_without(report, [](const auto& node) {
    return std::ranges::count(node.status().gpus(), v1::NVIDIA, &v1::Gpu::vendor) == 0 ||
           std::ranges::any_of(node.results(), [](const auto& result) {
             return result.verified() && !result.scenarios().empty();
           });
  });
  return section += absent(report, "comparison of cold and warm starts", lacking,
                           Html("To measure it, on the node: <code>preheat bench startup</code>"));
}

}  // namespace preheat::client
