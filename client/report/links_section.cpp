// The link matrix: a table of figures for a few nodes, and a picture for many.
#include <array>

#include "client/report/link_matrix.h"
#include "client/report/sections.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

constexpr std::size_t max_columns_with_figures = 8;
/// Smaller cells would not be seen on paper.
constexpr std::size_t max_blocks = 100;
constexpr double picture_side = 700;

/// 0 to 3, as in the legend.
std::size_t level_of(const LinkMatrix::Cell& cell, const LinkMatrix& matrix) {
  const double ratio = cell.bytes_per_second / matrix.typical_bytes_per_second;
  return cell.is_slow ? 3 : ratio < 0.7 ? 2 : ratio < outlier_limit ? 1 : 0;
}

Html as_table(const LinkMatrix& matrix) {
  Html rows("<tr><th></th>");
  for (const auto& name : matrix.names) rows.add("<th>{}</th>", name);
  for (std::size_t row = 0; row < matrix.rows; ++row) {
    rows.add("</tr>\n<tr><th>{}</th>", matrix.names[row]);
    for (std::size_t column = 0; column < matrix.names.size(); ++column) {
      const auto found = matrix.cells.find({row, column});
      if (found == matrix.cells.end()) {
        rows.add("<td class=blank>–</td>");
        continue;
      }
      const auto& cell = found->second;
      rows.add("<td class='l{}{}'>{}<small>{}</small></td>", level_of(cell, matrix),
               row == column ? " own" : "", rate_text(cell.bytes_per_second, "B/s"),
               seconds_text(cell.latency_seconds));
    }
  }
  return Html("<table class=matrix>{}</tr></table>\n", rows);
}

/// A path for each level, in which neighbours in a row are one rectangle.
Html cells_of(const LinkMatrix& matrix, std::size_t side) {
  const auto blocks = worst_in_blocks(matrix, side);
  std::array<Html, 4> paths;
  for (auto next = blocks.begin(); next != blocks.end();) {
    const auto [row, column] = next->first;
    const auto level = level_of(next->second, matrix);
    std::size_t length = 0;
    for (; next != blocks.end() && next->first == std::pair(row, column + length) &&
           level_of(next->second, matrix) == level;
         ++next) {
      ++length;
    }
    paths.at(level).add("M{0} {1}h{2}v1h-{2}z", column, row, length);
  }
  Html cells;
  for (std::size_t level = 0; level < paths.size(); ++level) {
    if (!paths.at(level).empty()) cells.add("<path class=l{} d='{}'/>\n", level, paths.at(level));
  }
  return cells;
}

Html as_picture(const LinkMatrix& matrix) {
  const auto divided_up = [](std::size_t count, std::size_t by) { return (count + by - 1) / by; };
  const auto side = divided_up(matrix.names.size(), max_blocks);
  const auto columns = divided_up(matrix.names.size(), side);
  const auto rows = divided_up(matrix.rows, side);
  const double pitch = std::min(24.0, picture_side / static_cast<double>(columns));
  Html labels;
  std::size_t longest = 0;
  for (std::size_t block = 0; block < columns; block += pitch >= 13 ? 1 : 4) {
    const auto name = printable(matrix.names[block * side], 16);
    longest = std::max(longest, name.size());
    const double middle = (static_cast<double>(block) + 0.5) * pitch + 4;
    labels.add("<text transform='rotate(-90)' x=5 y={:.0f}>{}</text>", middle, name);
    if (block < rows) labels.add("<text x=-5 y={:.0f} text-anchor=end>{}</text>", middle, name);
  }
  const double label_room = 10 + 7.5 * static_cast<double>(longest);
  Html picture(
      "<svg width={0:.0f} viewBox='-{2} -{2} {0:.0f} {1:.0f}' role=img aria-label='Link "
      "matrix'>{3}\n"
      "<g transform='scale({4:.3f})' shape-rendering=crispEdges>"
      "<rect class=blank width={5} height={6} />{7}</g></svg>\n",
      label_room + pitch * static_cast<double>(columns) + 4,
      label_room + pitch * static_cast<double>(rows) + 4, label_room, labels, pitch, columns, rows,
      cells_of(matrix, side));
  if (side > 1) {
    picture.add(
        "<p class=aside>Each square shows the worst link between two groups of {} nodes.</p>\n",
        side);
  }
  return picture;
}

Html figure_of(const LinkMatrix& matrix, std::string_view title, std::string_view caption) {
  if (matrix.rows == 0) return {};
  return Html(
      "<h3>{} <small>the median is {} with {} messages, and {} of latency; measured since "
      "{}</small></h3>\n{}"
      "<p class=legend><span><i class=l0></i>90% of the median or more</span>"
      "<span><i class=l1></i>70 to 90%</span><span><i class=l2></i>below 70%</span>"
      "<span><i class=l3></i>found slow, twice</span><span><i class=blank></i>no figure "
      "stored</span>"
      "<span>{}</span></p>\n",
      title, rate_text(matrix.typical_bytes_per_second, "B/s"), format_bytes(matrix.message_bytes),
      seconds_text(matrix.typical_latency_seconds), day_of(matrix.oldest),
      matrix.names.size() <= max_columns_with_figures ? as_table(matrix) : as_picture(matrix),
      caption);
}

}  // namespace

Html links_section(const v1::Report& report) {
  const auto matrix = matrix_between_nodes(report);
  auto section = figure_of(matrix, "Between nodes", "The diagonal has each node's median.");
  const auto lacking = nodes_without_result(report, [](const auto& result) {
    return result.link_survey().has_typical() && spans_nodes(result) &&
           !result.request().between_gpus();
  });
  // The benchmark needs two nodes or more, and compares each with the rest.
  std::vector<std::string> all;
  for (const auto& node : report.nodes()) all.push_back(node.status().name());
  const Html remedy("To measure them: {}", all.size() > 1
                                               ? command_for(report, "bench links", all)
                                               : Html("<code>preheat bench links -w HOSTS</code>"));
  section += absent(report, "figures for links to other nodes", lacking, remedy);
  section +=
      absent(report, fmt::format("figures with {} messages", format_bytes(matrix.message_bytes)),
             matrix.other_message_size, remedy);
  if (report.nodes_size() == 1) {
    section += figure_of(matrix_within(report.nodes(0)), "Between the node's ranks", "");
  }
  return section;
}

}  // namespace preheat::client
