#include "client/report/history_digest.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/fleet/verdict_digest.h"
#include "client/report/comparisons.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat::client {
namespace {

struct Latest {
  std::string node;
  /// 0 for a wrong answer.
  double rate;
  google::protobuf::Timestamp finished_at;
};

/// `nodes` is sorted by rate.
void add_row(Table& table, std::span<const Latest> nodes, double median) {
  if (nodes.empty()) return;
  std::vector<std::string> names;
  for (const auto& each : nodes) names.push_back(each.node);
  const auto range = [&](const auto& format) {
    const std::string low = format(nodes.front().rate);
    const std::string high = format(nodes.back().rate);
    return low == high ? low : low + " to " + high;
  };
  const auto oldest = std::ranges::min_element(
      nodes, {}, [](const Latest& each) { return unix_seconds(each.finished_at); });
  const bool is_wrong = nodes.front().rate == 0;
  table.add({is_wrong ? "WRONG" : range([](double rate) { return format_rate(rate, "B/s"); }),
             is_wrong ? "-" : range([&](double rate) {
               return fmt::format("{:.0f}%", 100 * rate / median);
             }),
             format_time(oldest->finished_at), describe_nodes(names)});
}

std::string render_kind(std::vector<Latest> nodes) {
  std::ranges::stable_sort(nodes, {}, &Latest::rate);
  const auto above = [&](double rate) {
    return std::ranges::upper_bound(nodes, rate, {}, &Latest::rate);
  };
  const auto right = above(0);
  const double median = right == nodes.end() ? 0 : right[(nodes.end() - right) / 2].rate;
  const auto usual = above(outlier_limit * median);
  const auto fast = above(1.1 * median);
  Table table({"THROUGHPUT", "OF MEDIAN", "OLDEST", "NODES"});
  add_row(table, {nodes.begin(), right}, median);
  for (auto slow = right; slow != usual; ++slow) add_row(table, {slow, 1}, median);
  add_row(table, {fast, nodes.end()}, median);
  add_row(table, {usual, fast}, median);
  return table.render(2);
}

}  // namespace

std::string render_fleet_history(const Responses<v1::ListHistoryResponse>& answers) {
  std::map<Kind, std::vector<Latest>> kinds;
  std::vector<NodeText> verdicts;
  std::vector<std::string> without_results;
  for (const auto& [node, history] : answers.responded) {
    std::set<Kind> seen;
    for (const auto& result : history.results()) {
      const double rate = result.throughput_bytes_per_second();
      if (result.share().by_user() || (result.verified() && !(rate > 0))) continue;
      if (const auto kind = kind_of(result); seen.insert(kind).second) {
        kinds[kind].push_back({node, result.verified() ? rate : 0, result.finished_at()});
      }
    }
    if (seen.empty()) without_results.push_back(node);
    if (!history.verdicts().empty()) {
      const auto& last = history.verdicts(0);
      verdicts.push_back({node, "last verdict: " + describe_verdict(last), severity_of(last)});
    }
  }
  auto text = render_folded(verdicts);
  for (auto& [kind, nodes] : kinds)
    text += printable(describe_kind(kind)) + "\n" + render_kind(std::move(nodes));
  if (without_results.empty()) return text;
  return text + fmt::format("No benchmark has been run by an operator on {}\n",
                            describe_nodes(without_results));
}

}  // namespace preheat::client
