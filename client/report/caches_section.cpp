// The time that the JIT caches saved, and their hit rates for each tool and for the nodes that hit
// least.
#include <cmath>
#include <map>

#include "client/report/sections.h"
#include "common/saving.h"
#include "common/units.h"

namespace preheat::client {
namespace {

constexpr std::size_t max_nodes = 8;
constexpr std::size_t max_tools = 32;

/// Totals, each named in its `tool`.
using Totals = std::vector<v1::ToolCache>;

bool was_used(const v1::ToolCache& cache) { return cache.hits() > 0 || cache.misses() > 0; }

double hit_rate(const v1::ToolCache& cache) {
  const auto hits = static_cast<double>(cache.hits());
  return hits / (hits + static_cast<double>(cache.misses()));
}

Html row_of(const v1::ToolCache& cache) {
  const auto size = format_bytes(cache.bytes());
  if (!was_used(cache)) {
    return Html("<tr><td class=hosts>{}</td><td colspan=4 class=aside>{}</td><td>{}</td></tr>\n",
                cache.tool(), cache.has_hits() ? "No use counted yet" : "Its use cannot be counted",
                size);
  }
  // Rounded down, so that 100% means no miss.
  return Html(
      "<tr><td class=hosts>{0}</td><td>{1:.0f}%</td><td><div class='bar track'>"
      "<i class=p2 style='width:{1:.0f}%'></i></div></td><td>{2}</td><td>{3}</td>"
      "<td class=figure>{4}</td></tr>\n",
      cache.tool(), std::floor(100 * hit_rate(cache) + 1e-9), cache.hits(), cache.misses(), size);
}

/// The lowest rate first.
Html table_of(std::string_view heading, Totals totals, std::size_t limit) {
  std::ranges::stable_sort(totals, {},
                           [](const auto& each) { return was_used(each) ? hit_rate(each) : 2; });
  totals.resize(std::min(totals.size(), limit));
  Html rows;
  for (const auto& each : totals) rows += row_of(each);
  return rows.empty() ? rows
                      : Html("<div class=rates>{}</div>",
                             table({heading, "Hit rate", "", "Hits", "Misses", "Size"}, rows));
}

Html saving_paragraph(const v1::Report& report) {
  v1::Saving sum;
  for (const auto& node : report.nodes()) preheat::add_to(sum, node.estimated_saving());
  if (sum.seconds() <= 0) return {};
  return Html(
      "<p>Hits saved an estimated <b>{}</b>{}. Jobs that cannot be compared with the one that "
      "compiled their entries count for nothing.</p>\n",
      describe_saving(sum), report.nodes_size() > 1 ? ", added up over the nodes" : "");
}

}  // namespace

Html caches_section(const v1::Report& report) {
  std::map<std::string, v1::ToolCache> by_tool;
  Totals nodes;
  for (const auto& node : report.nodes()) {
    v1::ToolCache total;
    for (const auto& tool : node.tools()) {
      add_to(by_tool[tool.tool()], tool);
      add_to(total, tool);
    }
    total.set_tool(node.status().name());
    if (was_used(total)) nodes.push_back(total);
  }
  Totals tools;
  for (const auto& [name, total] : by_tool) {
    if (was_used(total) || total.bytes() > 0) tools.push_back(total);
  }
  auto section = saving_paragraph(report);
  section += table_of("Tool", tools, max_tools);
  section += left_out(tools.size(), max_tools, "more tool");
  if (report.nodes_size() > 1) {
    section += table_of(nodes.size() <= max_nodes
                            ? "Node"
                            : fmt::format("Lowest {} of {} nodes", max_nodes, nodes.size()),
                        nodes, max_nodes);
  }
  section += absent(
      report, "hit or miss counted",
      nodes_without(report,
                    [](const auto& node) { return std::ranges::any_of(node.tools(), was_used); }),
      Html("Jobs are counted under Slurm's hooks, or with <code>preheat run -- CMD</code>"));
  section.add(
      "<p class=aside>Totals since each node first saw a user. An operator's report covers all "
      "users, "
      "and anybody else's only their own jobs.</p>\n");
  return section;
}

}  // namespace preheat::client
