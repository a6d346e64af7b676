#include "client/report/comparisons.h"

#include <cmath>
#include <map>

#include <fmt/core.h>

#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using Comparisons = std::map<Kind, Comparison>;

void add_reading(Comparisons& all, const Kind& kind, const char* unit,
                 Comparison::Reading reading) {
  if (!is_measured(reading.rate)) return;
  auto& comparison = all.try_emplace(kind, Comparison{kind, unit}).first->second;
  comparison.readings.push_back(std::move(reading));
}

/// With its size, since a slice has the model of its whole GPU. Empty for a GPU that has gone.
std::string describe_like(const v1::NodeStatus& node, const v1::Finding& finding) {
  if (finding.uuid().empty()) {
    return fmt::format("{}, {}", node.cpu().model(), counted(node.cpu().compute_units(), "core"));
  }
  const auto* gpu = find_gpu(node, finding.uuid());
  if (gpu == nullptr) return "";
  if (gpu->parent_uuid().empty()) return gpu->model();
  return fmt::format("{}, a part with {} and {}", gpu->model(),
                     counted(gpu->compute_units(), "unit"), format_bytes(gpu->memory_bytes()));
}

void add_checks(Comparisons& all, const v1::NodeStatus& node) {
  for (const auto& finding : node.verdict().findings()) {
    const auto like = describe_like(node, finding);
    if (like.empty()) continue;
    for (const auto& figure : finding.figures()) {
      // Other jobs share the host's links, so a tenth means nothing there. The verdict judges them.
      const auto quantity = figure.quantity();
      if (quantity == v1::Figure::HOST_TO_DEVICE || quantity == v1::Figure::DEVICE_TO_HOST)
        continue;
      add_reading(all, {describe_quantity(quantity), "in checks", like}, unit_of(quantity),
                  {node.name(), finding.device(), figure.value(), finding.found_at()});
    }
  }
}

}  // namespace

std::span<const Comparison::Reading> Comparison::outliers() const {
  return {readings.begin(),
          std::ranges::lower_bound(readings, outlier_limit * median, {}, &Reading::rate)};
}

double Comparison::percent_of(const Reading& reading) const {
  const double percent = std::round(100 * reading.rate / median);
  return reading.rate < outlier_limit * median ? std::min(percent, 100 * outlier_limit - 1)
                                               : percent;
}

std::vector<Comparison> compare(const v1::Report& report) {
  Comparisons all;
  for (const auto& node : report.nodes()) {
    add_checks(all, node.status());
    for (const auto& result : node.results()) {
      if (!result.verified()) continue;
      add_reading(
          all, kind_of(result), "B/s",
          {node.status().name(), "", result.throughput_bytes_per_second(), result.finished_at()});
    }
  }
  std::vector<Comparison> comparisons;
  for (auto& [kind, comparison] : all) {
    std::ranges::stable_sort(comparison.readings, {}, &Comparison::Reading::rate);
    comparison.median = comparison.readings[comparison.readings.size() / 2].rate;
    comparisons.push_back(std::move(comparison));
  }
  std::ranges::stable_sort(comparisons, {}, [](const Comparison& each) {
    return std::pair(std::min(each.readings[0].rate / each.median, outlier_limit),
                     -std::ssize(each.readings));
  });
  return comparisons;
}

}  // namespace preheat::client
