#include "client/report/rooflines.h"

#include <map>
#include <set>

#include <fmt/core.h>

#include "common/benchmarks/comparison.h"
#include "common/text.h"

namespace preheat::client {
namespace {

using Mark = RooflinePlot::Mark;

struct Samples {
  Mark mark;
  std::vector<double> rates;

  void add(double rate, const std::string& place) {
    if (!is_measured(rate)) return;
    if (rates.empty() || rate < mark.min_flops_per_second) {
      mark.min_flops_per_second = rate;
      mark.slowest_device = place;
    }
    rates.push_back(rate);
  }
};

struct Hardware {
  std::vector<double> memory, fp32, fp64;
  std::map<std::pair<bool, double>, Samples> sweep;
  std::map<Kind, Samples> benchmarks;
};

/// Ranks that share a device divide its rates, so they need ceilings measured in the same way.
std::string hardware_of(const v1::BenchResult& result, const v1::RankReport& rank) {
  auto text = rank.device();
  if (const auto threads = result.request().threads(); threads > 0) {
    text += fmt::format(", {} a rank", counted(threads, "thread"));
  }
  const auto ranks_on_device =
      std::ranges::count(result.rank_reports(), rank.gpu_uuid(), &v1::RankReport::gpu_uuid);
  return ranks_on_device > 1 ? fmt::format("{}, {} ranks on each", text, ranks_on_device) : text;
}

void add_ceilings(Hardware& hardware, const v1::Roofline& roofline, bool is_fp64,
                  const std::string& node) {
  if (!is_measured(roofline.memory_bytes_per_second()) ||
      !is_measured(roofline.fp32_flops_per_second()) ||
      !is_measured(roofline.fp64_flops_per_second())) {
    return;
  }
  hardware.memory.push_back(roofline.memory_bytes_per_second());
  hardware.fp32.push_back(roofline.fp32_flops_per_second());
  hardware.fp64.push_back(roofline.fp64_flops_per_second());
  for (const auto& point : roofline.intensities()) {
    if (!is_measured(point.flops_per_byte())) continue;
    auto& samples = hardware.sweep[{is_fp64, point.flops_per_byte()}];
    samples.mark.flops_per_byte = point.flops_per_byte();
    samples.mark.is_fp64 = is_fp64;
    samples.add(point.flops_per_second(), node);
  }
}

/// "gpu07 GPU 3", as a verdict names it, or else the node alone.
std::string name_of_device(const v1::NodeStatus& node, const v1::RankReport& rank) {
  const auto& findings = node.verdict().findings();
  const auto found = std::ranges::find(findings, rank.gpu_uuid(), &v1::Finding::uuid);
  return rank.gpu_uuid().empty() || found == findings.end() ? node.name()
                                                            : node.name() + " " + found->device();
}

/// For each hardware, the newest roofline that is not smaller than an earlier one.
std::map<std::string, const v1::BenchResult*> standing_rooflines(const v1::Report::Node& node) {
  std::map<std::string, const v1::BenchResult*> standing;
  for (int index = node.results_size() - 1; index >= 0; --index) {
    const auto& result = node.results(index);
    for (const auto& rank : result.rank_reports()) {
      if (!result.verified() || !rank.has_roofline()) continue;
      auto& earlier = standing[hardware_of(result, rank)];
      if (earlier == nullptr || supersedes(result, *earlier)) earlier = &result;
    }
  }
  return standing;
}

void add_node(std::map<std::string, Hardware>& all, const v1::Report::Node& node) {
  const auto rooflines = standing_rooflines(node);
  for (const auto& result : node.results()) {
    if (!result.verified()) continue;
    const bool is_fp64 = result.request().precision() == v1::FP64;
    const auto intensity = intensity_of(result);
    const Mark mark{.kind = kind_of(result),
                    .flops_per_byte = intensity.value_or(0),
                    .is_fp64 = is_fp64,
                    .only_reads = definition_of(result.request()).only_reads()};
    for (const auto& rank : result.rank_reports()) {
      const auto name = hardware_of(result, rank);
      if (rank.has_roofline() && rooflines.at(name) == &result) {
        add_ceilings(all[name], rank.roofline(), is_fp64, node.status().name());
      }
      if (!intensity || !is_measured(rank.compute_seconds().median())) continue;
      auto& samples = all[name].benchmarks.try_emplace(mark.kind, Samples{mark}).first->second;
      samples.add(*intensity * rank.bytes_moved() / rank.compute_seconds().median(),
                  name_of_device(node.status(), rank));
    }
  }
}

/// Those with the most ranks behind them first.
template <typename Key>
std::vector<Mark> marks_of(const std::map<Key, Samples>& all) {
  std::multimap<std::size_t, const Samples*, std::greater<>> by_count;
  for (const auto& [key, samples] : all) {
    if (!samples.rates.empty()) by_count.emplace(samples.rates.size(), &samples);
  }
  std::vector<Mark> marks;
  marks.reserve(by_count.size());
  for (const auto& [count, samples] : by_count) {
    marks.emplace_back(samples->mark).flops_per_second = median_of(samples->rates);
  }
  return marks;
}

/// A sweep is drawn at the size that most ranks ran, and of those at the largest.
std::vector<Mark> benchmark_marks(const std::map<Kind, Samples>& all) {
  std::map<decltype(Kind().sweep()), Samples> sweeps;
  for (const auto& [kind, samples] : all) {
    auto& chosen = sweeps[kind.sweep()];
    if (samples.rates.size() >= chosen.rates.size()) chosen = samples;
  }
  std::map<std::string, int> marks_by_name;
  std::multimap<int, Mark> by_turn;
  for (const auto& mark : marks_of(sweeps)) by_turn.emplace(marks_by_name[mark.kind.name]++, mark);
  std::vector<Mark> marks;
  marks.reserve(by_turn.size());
  for (const auto& [turn, mark] : by_turn) marks.push_back(mark);
  return marks;
}

double read_rate_of(const RooflinePlot& plot) {
  double rate = plot.memory_bytes_per_second;
  for (const auto& sum : plot.sweep)
    rate = std::max(rate, sum.flops_per_second / sum.flops_per_byte);
  return rate;
}

}  // namespace

double RooflinePlot::roof_over(const Mark& mark) const {
  return std::min(
      mark.flops_per_byte * (mark.only_reads ? read_bytes_per_second : memory_bytes_per_second),
      mark.is_fp64 ? fp64_flops_per_second : fp32_flops_per_second);
}

std::optional<double> intensity_of(const v1::BenchResult& result) {
  const auto intensity = definition_of(result.request()).intensity(result);
  return intensity && is_measured(*intensity) ? intensity : std::nullopt;
}

Rooflines plan_rooflines(const v1::Report& report) {
  std::map<std::string, Hardware> all;
  for (const auto& node : report.nodes()) add_node(all, node);
  Rooflines rooflines;
  for (const auto& [name, hardware] : all) {
    if (hardware.memory.empty()) {
      rooflines.without_ceilings.push_back(name);
      continue;
    }
    rooflines.plots.push_back({.hardware = name,
                               .ranks = hardware.memory.size(),
                               .memory_bytes_per_second = median_of(hardware.memory),
                               .fp32_flops_per_second = median_of(hardware.fp32),
                               .fp64_flops_per_second = median_of(hardware.fp64),
                               .sweep = marks_of(hardware.sweep),
                               .marks = benchmark_marks(hardware.benchmarks)});
    rooflines.plots.back().read_bytes_per_second = read_rate_of(rooflines.plots.back());
  }
  std::ranges::stable_sort(rooflines.plots, std::greater(), &RooflinePlot::ranks);
  return rooflines;
}

}  // namespace preheat::client
