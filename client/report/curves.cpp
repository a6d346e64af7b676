#include "client/report/curves.h"

#include <array>
#include <cmath>

#include "client/report/sections.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// They differ in lightness too, and each curve ends in its number, so grey paper will do.
constexpr std::array curve_colours{"#2563a8", "#c96f12", "#1f7045",
                                   "#7b5ea7", "#1b2330", "#3f93b8"};

/// Where the points of a plot go in its picture.
class CurveFrame {
 public:
  explicit CurveFrame(const std::vector<Curve>& curves) {
    double highest = 0;
    for (const auto& curve : curves) {
      for (const auto& [x, y] : curve.points) {
        first_power_ = std::min(first_power_, static_cast<int>(std::floor(std::log2(x))));
        last_power_ = std::max(last_power_, static_cast<int>(std::ceil(std::log2(x))));
        highest = std::max(highest, y);
      }
    }
    last_power_ = std::max(last_power_, first_power_ + 1);
    const double decade = std::pow(10, std::floor(std::log10(highest / 5)));
    for (const int factor : {10, 5, 2, 1}) {
      if (5 * factor * decade >= highest) step_ = factor * decade;
    }
    steps_ = static_cast<int>(std::ceil(highest / step_));
  }

  [[nodiscard]] double x_of(double x) const {
    return std::lerp(x_start, x_end, (std::log2(x) - first_power_) / (last_power_ - first_power_));
  }
  [[nodiscard]] double y_of(double y) const {
    return std::lerp(y_start, y_end, y / (steps_ * step_));
  }

  [[nodiscard]] Html grid(const CurvePlot& plot) const {
    Html lines;
    const int stride = 1 + (last_power_ - first_power_) / 7;
    for (int power = first_power_; power <= last_power_; power += stride) {
      lines.add(
          "<path class=grid d='M{0:.1f} {1}V{2}'/><text x={0:.1f} y={3} text-anchor=middle>{4}"
          "</text>",
          x_of(std::exp2(power)), y_end, y_start, y_start + 15, plot.x_text(std::exp2(power)));
    }
    for (int step = 1; step <= steps_; ++step) {
      lines.add(
          "<path class=grid d='M{1} {0:.1f}H{2}'/><text x={3} y={0:.1f} dy=4 text-anchor=end>{4}"
          "</text>",
          y_of(step * step_), x_start, x_end, x_start - 8, plot.y_text(step * step_));
    }
    lines.add("<path class=axis d='M{} {}V{}H{}'/><text x={} y={} text-anchor=middle>{}</text>\n",
              x_start, y_end, y_start, x_end, (x_start + x_end) / 2, y_start + 31, plot.x_title);
    return lines;
  }

 private:
  static constexpr double x_start = 78, x_end = 530, y_start = 222, y_end = 12;

  int first_power_ = 128;
  int last_power_ = -128;
  double step_ = 1;
  int steps_ = 1;
};

Html line_of(const Curve& curve, const CurveFrame& frame, std::size_t index) {
  Html corners;
  Html dots;
  for (const auto& [x, y] : curve.points) {
    corners.add("{:.1f},{:.1f} ", frame.x_of(x), frame.y_of(y));
    dots.add("<circle cx={:.1f} cy={:.1f} r=3 />", frame.x_of(x), frame.y_of(y));
  }
  const auto& [x, y] = *curve.points.rbegin();
  return Html(
      "<g fill={0}><polyline fill=none stroke={0} stroke-width=2 points='{1}'/>{2}"
      "<circle cx={3:.1f} cy={4:.1f} r=8.5 /></g>"
      "<text class=number x={3:.1f} y={4:.1f} dy=4 text-anchor=middle>{5}</text>\n",
      curve_colours.at(index), corners, dots, frame.x_of(x), frame.y_of(y), index + 1);
}

}  // namespace

Html draw_curves(CurvePlot plot) {
  auto& curves = plot.curves;
  for (auto& curve : curves) {
    std::erase_if(curve.points, [](const auto& point) {
      return !is_measured(point.first) || !is_measured(point.second);
    });
  }
  std::erase_if(curves, [](const Curve& curve) { return curve.points.empty(); });
  if (curves.empty()) return {};
  const auto omitted = left_out(curves.size(), curve_colours.size(), "more curve");
  curves.resize(std::min(curves.size(), curve_colours.size()));

  const CurveFrame frame(curves);
  Html lines;
  Html key;
  for (std::size_t index = 0; index < curves.size(); ++index) {
    const auto& curve = curves[index];
    const auto& [x, y] = *curve.points.rbegin();
    lines += line_of(curve, frame, index);
    key.add(
        "<tr><td class=tight><span class=key style='background:{}'>{}</span></td><td><b>{}</b>"
        "<small>{}</small></td><td class=figure>{}<small>at {}</small></td></tr>\n",
        curve_colours.at(index), index + 1, curve.name, curve.detail, plot.y_text(y),
        plot.x_text(x));
  }
  return Html(
      "<div class=pair><svg viewBox='0 0 560 258' role=img aria-label='Curves over {}'>{}{}</svg>\n"
      "<div>{}{}</div></div>\n",
      plot.x_title, frame.grid(plot), lines, table({"", "Benchmark", "Last point"}, key), omitted);
}

CurvePlot rate_by_size(std::string x_title, std::vector<Curve> curves) {
  return {.x_title = std::move(x_title),
          .x_text =
              [](double bytes) {
                return format_bytes(static_cast<std::uint64_t>(std::min(bytes, 1e19)));
              },
          .y_text = [](double rate) { return rate_text(rate, "B/s"); },
          .curves = std::move(curves)};
}

}  // namespace preheat::client
