// The top of the page: one sentence, a map of the nodes, and the concerns.
#include <map>
#include <set>

#include "client/report/sections.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// For each label, so that a hundred slow links cannot hide one missing GPU.
constexpr std::size_t max_rows = 8;
/// Fewer are taken in at a glance without a map.
constexpr int min_nodes_on_map = 9;

const char* style_of(ConcernLevel level) {
  switch (level) {
    case ConcernLevel::fault: return "fault";
    case ConcernLevel::unreachable: return "unreachable";
    case ConcernLevel::outlier: return "outlier";
    default: return "note";
  }
}

bool has_passed(const v1::Report::Node& node) {
  return node.status().verdict().outcome() == v1::PASS;
}

bool is_passed_and_in_service(const v1::Report::Node& node) {
  return has_passed(node) && open_drain(node.status().drain_history()) == nullptr;
}

Html banner(const Assessment& assessment) {
  const auto& [report, comparisons, concerns] = assessment;
  const auto worst = concerns.empty() ? ConcernLevel::note : concerns[0].level;
  const bool is_good =
      worst == ConcernLevel::note && std::ranges::all_of(report.nodes(), is_passed_and_in_service);
  return Html("<p class='banner {}'>{}</p>\n", is_good ? "good" : style_of(worst),
              sum_up(report, concerns));
}

Html node_map(const Assessment& assessment) {
  const auto& report = assessment.report;
  if (report.nodes_size() + report.unanswered_size() < min_nodes_on_map) return {};
  // The length comes first, which puts n10 after n9.
  std::map<std::pair<std::size_t, std::string>, const char*> styles;
  for (const auto& concern : assessment.concerns) {
    if (concern.level == ConcernLevel::note) break;
    for (const auto& name : concern.nodes) {
      styles.try_emplace({name.size(), name}, style_of(concern.level));
    }
  }
  for (const auto& node : report.nodes()) {
    const auto& name = node.status().name();
    styles.try_emplace({name.size(), name}, has_passed(node) ? "good" : "note");
  }
  Html squares;
  for (const auto& [key, style] : styles)
    squares.add("<i class={} title='{}'></i>", style, key.second);
  return Html(
      "<div class=map>{}</div>\n<p class=legend><span>A square for each node, by name:</span>"
      "<span><i class=fault></i>fault</span><span><i class=unreachable></i>not read</span>"
      "<span><i class=outlier></i>below the median</span><span><i class=note></i>no verdict</span>"
      "<span><i class=good></i>passed</span></p>\n",
      squares);
}

Html row_of(const Concern& concern) {
  return Html("<tr><td class=tight>{}</td><td class=hosts>{}</td><td>{}</td></tr>\n",
              badge(style_of(concern.level), concern.label), host_list(concern.nodes),
              concern.text);
}

/// Those of one label. Where there are too many, the last row still names the nodes of the rest.
Html rows_of(std::span<const Concern* const> alike) {
  const auto shown = alike.size() <= max_rows + 1 ? alike.size() : max_rows;
  Html rows;
  for (const auto* concern : alike.first(shown)) rows += row_of(*concern);
  if (shown == alike.size()) return rows;
  std::set<std::string> nodes;
  for (const auto* concern : alike.subspan(shown)) {
    nodes.insert(concern->nodes.begin(), concern->nodes.end());
  }
  rows += row_of({alike[0]->level,
                  alike[0]->label,
                  fmt::format("{} more of this kind; a report on fewer nodes spells them out",
                              alike.size() - shown),
                  {nodes.begin(), nodes.end()}});
  return rows;
}

}  // namespace

Html findings_section(const Assessment& assessment) {
  std::vector<std::vector<const Concern*>> groups;
  std::map<std::string, std::size_t> places;
  for (const auto& concern : assessment.concerns) {
    const auto [place, is_new] = places.try_emplace(concern.label, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&concern);
  }
  Html rows;
  for (const auto& group : groups) rows += rows_of(group);
  return Html("{}{}{}", banner(assessment), node_map(assessment),
              table({"Finding", "Nodes", "Detail"}, rows));
}

}  // namespace preheat::client
