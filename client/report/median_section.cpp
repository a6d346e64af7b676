// A strip for each comparison, with a dot wherever a node or a GPU lies.
#include <cmath>
#include <map>
#include <set>

#include "client/report/sections.h"
#include "client/report/sweeps.h"
#include "common/benchmarks/definition.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

constexpr std::size_t max_comparisons = 24;
constexpr std::size_t max_outliers_named = 3;
/// The strip ends here, and faster ones are drawn at its end.
constexpr double highest_percent = 130;

double strip_x(double percent) { return 10 + 2 * percent; }

Html strip_of(const Comparison& comparison) {
  // One dot for each percent, however many readings there are.
  std::map<double, int> counts;
  for (const auto& reading : comparison.readings) {
    ++counts[std::min(comparison.percent_of(reading), highest_percent)];
  }
  Html dots;
  for (const auto& [percent, count] : counts) {
    dots.add("<circle class={} cx={:.0f} cy=14 r={:.1f} />",
             percent < 100 * outlier_limit ? "low" : "dot", strip_x(percent),
             std::min(3.5 + 0.6 * std::log2(count), 9.0));
  }
  return Html(
      "<svg viewBox='0 0 280 38' role=img aria-label='Each rate as a part of the median'>"
      "<rect class=zone x={0:.0f} y=4 width={1:.0f} height=20 />"
      "<path class=grid d='M{0:.0f} 14H{2:.0f}M{3:.0f} 4v20'/><path class=axis d='M{4:.0f} 2v24'/>"
      "<g text-anchor=middle font-size=9><text x={0:.0f} y=35>0</text><text x={3:.0f} "
      "y=35>50%</text>"
      "<text x={4:.0f} y=35>median</text></g>{5}</svg>",
      strip_x(0), strip_x(100 * outlier_limit) - strip_x(0), strip_x(highest_percent), strip_x(50),
      strip_x(100), dots);
}

Html outliers_of(const Comparison& comparison) {
  const auto outliers = comparison.outliers();
  if (outliers.empty()) {
    return Html("none<small>the slowest has {:.0f}%</small>",
                comparison.percent_of(comparison.readings[0]));
  }
  Html names;
  for (const auto& slow : outliers.first(std::min(outliers.size(), max_outliers_named))) {
    names.add("<div title='{} at {}'><span class=low>{:.0f}%</span> {} {}</div>",
              rate_text(slow.rate, comparison.unit), format_time(slow.measured_at),
              comparison.percent_of(slow), slow.node, slow.device);
  }
  if (outliers.size() > max_outliers_named) {
    names.add("<small>and {} more</small>", outliers.size() - max_outliers_named);
  }
  return names;
}

Html row_of(const Comparison& comparison) {
  const auto& readings = comparison.readings;
  const auto oldest = std::ranges::min_element(
      readings, {}, [](const auto& reading) { return unix_seconds(reading.measured_at); });
  return Html(
      "<tr><td><b>{}</b> <span class=aside>{}</span><small>{}</small></td><td class=figure>{}"
      "<small>{}, since {}</small></td><td class=strip>{}</td><td class=figure>{}</td></tr>\n",
      comparison.kind.name, comparison.kind.setting, comparison.kind.hardware,
      rate_text(comparison.median, comparison.unit),
      counted(readings.size(), readings[0].device.empty() ? "node" : "device"),
      day_of(oldest->measured_at), strip_of(comparison), outliers_of(comparison));
}

Html lone_row_of(const Comparison& comparison) {
  const auto& [kind, unit, readings, rate] = comparison;
  return Html(
      "<tr><td><b>{}</b> <span class=aside>{}</span></td><td class=aside>{}</td>"
      "<td class=figure>{}</td><td class='figure aside'>{}, {}</td></tr>\n",
      kind.name, kind.setting, kind.hardware, rate_text(rate, unit), readings[0].node,
      day_of(readings[0].measured_at));
}

Html table_of(std::initializer_list<std::string_view> headings,
              std::span<const Comparison* const> comparisons, Html (*row)(const Comparison&)) {
  Html rows;
  for (const auto* each : comparisons.first(std::min(comparisons.size(), max_comparisons))) {
    rows += row(*each);
  }
  return table(headings, rows) +=
         left_out(comparisons.size(), max_comparisons, "more kind of rate", "more kinds of rate");
}

}  // namespace

Html median_section(const Assessment& assessment) {
  const auto& [report, comparisons, concerns] = assessment;
  std::set<const Comparison*> on_a_curve;
  for (const auto& sweep : find_sweeps(comparisons))
    on_a_curve.insert(sweep.begin(), sweep.end() - 1);
  std::vector<const Comparison*> compared;
  std::vector<const Comparison*> alone;
  for (const auto& each : comparisons) {
    // A sweep's largest size stands for it, unless another has an outlier.
    if (on_a_curve.contains(&each) && each.outliers().empty()) continue;
    (each.readings.size() > 1 ? compared : alone).push_back(&each);
  }
  auto section = table_of({"Latest rate, like with like", "Median", "Spread", "Over 10% below"},
                          compared, row_of);
  section += table_of({"Measured on one node or device only", "Hardware", "Rate", "Where and when"},
                      alone, lone_row_of);
  for (const auto benchmark : all_benchmarks) {
    if (!definition_of(benchmark).is_expected_on_every_node()) continue;
    const auto lacking = nodes_without_result(assessment.report, [&](const auto& result) {
      return result.request().benchmark() == benchmark;
    });
    section += absent(report, name_of(benchmark) + " rate", lacking, "bench " + name_of(benchmark));
  }
  return section;
}

}  // namespace preheat::client
