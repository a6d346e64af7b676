/// Draws a figure against a quantity that doubles, such as a size or a number of nodes.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/report/html.h"

namespace preheat::client {

struct Curve {
  std::string name;
  /// Set small, under the name.
  std::string detail;
  /// y for each x. What is no measurement is not drawn.
  std::map<double, double> points;
};

struct CurvePlot {
  std::string x_title;
  std::function<std::string(double)> x_text;
  std::function<std::string(double)> y_text;
  /// The most important first: a plot has room for six, and says how many it left out.
  std::vector<Curve> curves;
};

/// With a logarithmic x axis, a linear y axis from 0, and a key that has each curve's last point.
/// Nothing when there is no point.
[[nodiscard]] Html draw_curves(CurvePlot plot);

/// A rate against a size in bytes, as in a sweep.
[[nodiscard]] CurvePlot rate_by_size(std::string x_title, std::vector<Curve> curves);

}  // namespace preheat::client
