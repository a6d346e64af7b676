#include "client/report/sections.h"

#include "common/checks/summary.h"
#include "common/host_list.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// A host list with more characters is set small.
constexpr std::size_t long_list = 200;

}  // namespace

std::vector<std::string> nodes_without(const v1::Report& report,
                                       const std::function<bool(const v1::Report::Node&)>& has) {
  std::vector<std::string> names;
  for (const auto& node : report.nodes()) {
    if (node.unread().empty() && !has(node)) names.push_back(node.status().name());
  }
  return names;
}

std::vector<std::string> nodes_without_result(
    const v1::Report& report, const std::function<bool(const v1::BenchResult&)>& is_wanted) {
  return nodes_without(report, [&](const auto& node) {
    return std::ranges::any_of(
        node.results(), [&](const auto& result) { return result.verified() && is_wanted(result); });
  });
}

Html command_for(const v1::Report& report, std::string_view command,
                 std::vector<std::string> nodes) {
  if (!report.from_host_list()) return Html("<code>preheat {}</code>", command);
  if (command.starts_with("bench")) {  // It does not go through the daemons, and takes no port.
    for (auto& node : nodes) node = node.substr(0, node.find(':'));
  }
  return Html("<code>preheat {} -w '{}'</code>", command, fold_hosts(nodes));
}

Html absent(const v1::Report& report, std::string_view what, const std::vector<std::string>& nodes,
            const Html& remedy) {
  if (nodes.empty()) return {};
  const bool is_all = nodes.size() > 1 && std::ssize(nodes) == report.nodes_size();
  return Html("<p class=absent><b>No {}</b> on {}. {}</p>\n", what,
              is_all ? Html("any node that responded") : host_list(nodes), remedy);
}

Html absent(const v1::Report& report, std::string_view what, const std::vector<std::string>& nodes,
            std::string_view command) {
  return absent(report, what, nodes,
                Html("To measure it: {}", command_for(report, command, nodes)));
}

Html left_out(std::size_t count, std::size_t limit, std::string_view one, std::string_view many) {
  if (count <= limit) return {};
  return Html(
      "<p class=aside>Left out for space: {}. <code>preheat report --json</code> has all "
      "the data.</p>\n",
      counted(count - limit, one, many));
}

Html table(std::initializer_list<std::string_view> headings, const Html& rows) {
  if (rows.empty()) return {};
  Html cells;
  for (const auto heading : headings) cells.add("<th>{}</th>", heading);
  return Html("<table><thead><tr>{}</tr></thead><tbody>\n{}</tbody></table>\n", cells, rows);
}

Html host_list(const std::vector<std::string>& nodes) {
  const auto folded = fold_hosts(nodes);
  Html list("<span class='list{}'>{}</span>", folded.size() > long_list ? " aside" : "", folded);
  if (nodes.size() > 2) list.add(" <span class='aside figure'>({} nodes)</span>", nodes.size());
  return list;
}

Html badge(std::string_view style, std::string_view label) {
  return Html("<span class='badge {}'>{}</span>", style, label);
}

Html outcome_badge(v1::Outcome outcome) {
  const auto* style = outcome == v1::PASS ? "good" : is_fault(outcome) ? "fault" : "note";
  return badge(style, describe_outcome(outcome));
}

std::string rate_text(double rate, std::string_view unit) {
  return is_measured(rate) ? format_rate(rate, unit) : "not measured";
}

std::string seconds_text(double seconds) {
  return is_measured(seconds) ? format_duration(Seconds(seconds)) : "not measured";
}

}  // namespace preheat::client
