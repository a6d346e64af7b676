#include "client/report/comparisons.h"

#include <cmath>
#include <map>
#include <set>

#include <fmt/core.h>

#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using Comparisons = std::map<Kind, Comparison>;

void add_reading(Comparisons& all, const Kind& kind, std::string_view unit,
                 Comparison::Reading reading) {
  if (!is_measured(reading.rate)) return;
  auto& comparison = all.try_emplace(kind, Comparison{kind, std::string(unit)}).first->second;
  comparison.readings.push_back(std::move(reading));
}

/// With its size, since a slice has the model of its whole GPU. Empty for a GPU that has gone.
std::string describe_device_kind(const v1::NodeStatus& node, const v1::Finding& finding) {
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
    const auto like = describe_device_kind(node, finding);
    if (like.empty()) continue;
    for (const auto& figure : finding.figures()) {
      const auto* quantity = comparable_quantity(figure);
      if (quantity == nullptr) continue;
      add_reading(all, {std::string(quantity->name), "in checks", like}, quantity->unit.symbol,
                  {node.name(), finding.device(), figure.value(), finding.found_at()});
    }
  }
}

}  // namespace

const checks::QuantitySpec* comparable_quantity(const v1::Figure& figure) {
  const auto* quantity = checks::find_quantity(figure.quantity());
  // Other jobs share the host's links, so 10% means nothing there. The verdict judges them.
  if (quantity == nullptr || quantity->scope == checks::Scope::host_link) return nullptr;
  return figure.quantity() == v1::Figure::PEER_COPY ? nullptr
                                                    : quantity;  // It depends on the pair.
}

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
    std::set<Kind> seen;
    for (const auto& result : node.results()) {
      const auto kind = kind_of(result);
      if (!result.verified() || !seen.insert(kind).second) continue;
      add_reading(
          all, kind, "B/s",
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
