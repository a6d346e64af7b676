// A roofline plot for each kind of device, with a numbered mark for each benchmark.
#include <array>
#include <cmath>
#include <numbers>

#include "client/report/rooflines.h"
#include "client/report/sections.h"
#include "common/text.h"

namespace preheat::client {
namespace {

using Mark = RooflinePlot::Mark;

constexpr std::size_t max_plots = 6;
constexpr std::size_t max_marks = 8;
constexpr double left = 78, right = 544, top = 12, bottom = 282;

/// A logarithmic axis, from one power of its base to another.
class Axis {
 public:
  Axis(const std::vector<double>& values, double base, double start, double end)
      : base_(base),
        first_(static_cast<int>(std::floor(power_of(std::ranges::min(values) / 1.2)))),
        last_(static_cast<int>(std::ceil(power_of(std::ranges::max(values) * 1.2)))),
        start_(start),
        end_(end) {}

  [[nodiscard]] double at(double value) const {
    return std::lerp(start_, end_, (power_of(value) - first_) / (last_ - first_));
  }
  [[nodiscard]] double lowest() const { return std::pow(base_, first_); }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> values;
    for (int power = first_; power <= last_; power += 1 + (last_ - first_) / 10) {
      values.push_back(std::pow(base_, power));
    }
    return values;
  }

 private:
  [[nodiscard]] double power_of(double value) const { return std::log(value) / std::log(base_); }

  double base_;
  int first_, last_;
  double start_, end_;
};

struct Axes {
  Axis x, y;
};

Axes axes_of(const RooflinePlot& plot) {
  const double memory = plot.memory_bytes_per_second;
  std::vector intensities{plot.fp64_flops_per_second / memory / 2,
                          4 * plot.fp32_flops_per_second / memory};
  std::vector rates{plot.fp64_flops_per_second, 1.3 * plot.fp32_flops_per_second};
  for (const auto* marks : {&plot.sweep, &plot.marks}) {
    for (const auto& mark : *marks) {
      intensities.push_back(mark.flops_per_byte);
      rates.insert(rates.end(), {mark.flops_per_second, mark.min_flops_per_second});
    }
  }
  const Axis x(intensities, 4, left, right);
  rates.push_back(1.2 * x.lowest() * memory);
  return {x, Axis(rates, 10, bottom, top)};
}

/// "10 TFLOP/s", for a power of ten.
std::string tick_text(double rate) {
  for (const char* prefix : {"", "k", "M", "G", "T"}) {
    if (rate < 999) return fmt::format("{:g} {}FLOP/s", rate, prefix);
    rate /= 1000;
  }
  return fmt::format("{:g} PFLOP/s", rate);
}

Html grid_of(const Axes& axes) {
  Html grid;
  for (const double tick : axes.x.ticks()) {
    grid.add(
        "<path class=grid d='M{0:.1f} {1}V{2}'/><text x={0:.1f} y={3} "
        "text-anchor=middle>{4}</text>",
        axes.x.at(tick), top, bottom, bottom + 15,
        tick < 1 ? fmt::format("1/{:g}", 1 / tick) : fmt::format("{:g}", tick));
  }
  for (const double tick : axes.y.ticks()) {
    grid.add(
        "<path class=grid d='M{1} {0:.1f}H{2}'/><text x={3} y={0:.1f} dy=4 "
        "text-anchor=end>{4}</text>",
        axes.y.at(tick), left, right, left - 6, tick_text(tick));
  }
  grid.add("<path class=axis d='M{} {}V{}H{}'/>", left, top, bottom, right);
  grid.add("<text x={} y={} text-anchor=middle>FLOP for each byte moved</text>\n",
           (left + right) / 2, bottom + 31);
  return grid;
}

Html roofs_of(const RooflinePlot& plot, const Axes& axes) {
  const double memory = plot.memory_bytes_per_second;
  const double foot = axes.y.at(axes.x.lowest() * memory);
  const double ridge = axes.x.at(plot.fp32_flops_per_second / memory);
  const double fp32 = axes.y.at(plot.fp32_flops_per_second);
  const double fp64 = axes.y.at(plot.fp64_flops_per_second);
  Html roofs("<path class=roof d='M{} {:.1f}L{:.1f} {:.1f}H{}'/>", left, foot, ridge, fp32, right);
  roofs.add("<path class='roof fp64' d='M{:.1f} {:.1f}H{}'/>",
            axes.x.at(plot.fp64_flops_per_second / memory), fp64, right);
  for (const auto& [name, y, rate] : {std::tuple{"fp32", fp32 - 7, plot.fp32_flops_per_second},
                                      {"fp64", fp64 + 15, plot.fp64_flops_per_second}}) {
    roofs.add("<text class=label x={} y={:.1f} text-anchor=end>{} {}</text>", right - 4, y, name,
              rate_text(rate, "FLOP/s"));
  }
  roofs.add(
      "<text class=label transform='translate({:.1f} {:.1f}) rotate({:.1f})' y=-12 "
      "text-anchor=middle>memory {}</text>\n",
      std::lerp(left, ridge, 0.68), std::lerp(foot, fp32, 0.68),
      std::atan2(fp32 - foot, ridge - left) * 180 / std::numbers::pi, rate_text(memory, "B/s"));
  return roofs;
}

bool has_slow_rank(const Mark& mark) {
  return mark.min_flops_per_second < outlier_limit * mark.flops_per_second;
}

Html marks_of(const RooflinePlot& plot, const Axes& axes) {
  Html points;
  for (const auto& point : plot.sweep) {
    points.add("<circle class=sweep cx={:.1f} cy={:.1f} r=3 />", axes.x.at(point.flops_per_byte),
               axes.y.at(point.flops_per_second));
  }
  Html numbers;
  std::vector<std::array<double, 2>> taken;
  for (const auto& mark : plot.marks) {
    const double x = axes.x.at(mark.flops_per_byte);
    const double y = axes.y.at(mark.flops_per_second);
    if (has_slow_rank(mark)) {
      points.add(
          "<path class=drop d='M{0:.1f} {1:.1f}V{2:.1f}'/><circle class=low cx={0:.1f} cy={2:.1f} "
          "r=3 />",
          x, y, axes.y.at(mark.min_flops_per_second));
    }
    // The number stands beside its point, and moves on until it covers no other.
    std::array place{x + 16, y + 14};
    const auto covers = [&](const auto& other) {
      return std::hypot(other[0] - place[0], other[1] - place[1]) < 17;
    };
    while (std::ranges::any_of(taken, covers)) place[0] += 18;
    taken.push_back(place);
    points.add(
        "<path class=axis d='M{0:.1f} {1:.1f}L{2:.1f} {3:.1f}'/><circle class=mark cx={0:.1f} "
        "cy={1:.1f} r=4.5 />",
        x, y, place[0], place[1]);
    numbers.add(
        "<circle class=mark cx={0:.1f} cy={1:.1f} r=8.5 /><text class=number x={0:.1f} y={1:.1f} "
        "dy=4 "
        "text-anchor=middle>{2}</text>\n",
        place[0], place[1], taken.size());
  }
  return points += numbers;
}

Html key_of(const RooflinePlot& plot) {
  Html rows;
  int number = 0;
  for (const auto& mark : plot.marks) {
    const auto percent_of_roof = [&](double rate) { return 100 * rate / plot.roof_over(mark); };
    const auto slow_rank =
        has_slow_rank(mark) ? Html("<small class=low>{:.0f}% {}</small>",
                                   percent_of_roof(mark.min_flops_per_second), mark.slowest_device)
                            : Html();
    rows.add(
        "<tr><td class=tight><span class=key>{}</span></td><td><b>{}</b><small>{}</small></td>"
        "<td class=figure>{}</td><td class=figure>{:.0f}%{}</td></tr>\n",
        ++number, mark.kind.name, mark.kind.setting, rate_text(mark.flops_per_second, "FLOP/s"),
        percent_of_roof(mark.flops_per_second), slow_rank);
  }
  if (rows.empty()) {
    return Html("<p class=absent><b>No reduce or stencil</b> has run in this way.</p>");
  }
  return table({"", "Benchmark", "Rate", "Of roof"}, rows);
}

Html figure_of(RooflinePlot plot) {
  const auto omitted = left_out(plot.marks.size(), max_marks, "more benchmark");
  plot.marks.resize(std::min(plot.marks.size(), max_marks));
  const auto axes = axes_of(plot);
  return Html(
      "<h3>{} <small>{}</small></h3>\n<div class=pair>"
      "<svg viewBox='0 0 560 318' role=img "
      "aria-label='Roofline'>{}{}{}</svg>\n<div>{}{}</div></div>\n",
      plot.hardware, plot.ranks == 1 ? "" : fmt::format("the median of {} ranks", plot.ranks),
      grid_of(axes), roofs_of(plot, axes), marks_of(plot, axes), key_of(plot), omitted);
}

}  // namespace

Html roofline_section(const v1::Report& report) {
  const auto [plots, without_ceilings] = plan_rooflines(report);
  Html section;
  for (std::size_t index = 0; index < std::min(plots.size(), max_plots); ++index) {
    section += figure_of(plots[index]);
  }
  section += left_out(plots.size(), max_plots, "more plot");
  if (!plots.empty()) {
    section.add(
        "<p class=aside>The roofs are measured. Hollow dots are the roofline benchmark's own sums; "
        "a red dot is the slowest rank. The sloping roof is a copy's rate. Reading alone is "
        "faster, "
        "so a reduction's percentage is of the fastest hollow dot's rate in bytes. A run that fits "
        "in "
        "a cache can pass either.</p>\n");
    for (const auto& hardware : without_ceilings) {
      section.add(
          "<p class=absent><b>No roofline</b> for {}, so its benchmarks are not drawn. To measure "
          "it: "
          "<code>preheat bench roofline</code>, with their back end, ranks and threads.</p>\n",
          hardware);
    }
  }
  const auto lacking = nodes_without_result(
      report, [](const auto& result) { return result.request().benchmark() == v1::ROOFLINE; });
  return section += absent(report, "roofline", lacking, "bench roofline");
}

}  // namespace preheat::client
