#include "client/report/trends.h"

#include <cmath>
#include <map>
#include <utility>

#include "client/fleet/folding.h"
#include "client/report/comparisons.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// The rates of one kind, added newest first.
class Series {
 public:
  /// `rate` is 0 for a wrong answer.
  void add(const Kind& kind, std::string_view unit, double rate,
           const google::protobuf::Timestamp& moment) {
    if (trend_.has_latest_at()) {
      if (rate > 0) earlier_.push_back(rate);
      return;
    }
    trend_.set_kind(printable(describe_kind(kind)));
    trend_.set_unit(std::string(unit));
    *trend_.mutable_latest_at() = moment;
    if (rate > 0) trend_.set_latest(rate);
  }

  [[nodiscard]] v1::Trend trend() const {
    auto trend = trend_;
    trend.set_earlier_count(static_cast<std::uint32_t>(earlier_.size()));
    if (!earlier_.empty()) trend.set_earlier_median(median_of(earlier_));
    return trend;
  }

 private:
  v1::Trend trend_;
  std::vector<double> earlier_;
};

void add_figures(std::map<Kind, Series>& all, const v1::Verdict& verdict) {
  for (const auto& finding : verdict.findings()) {
    if (finding.reused()) continue;
    for (const auto& figure : finding.figures()) {
      const auto* quantity = comparable_quantity(figure);
      if (quantity == nullptr || !is_measured(figure.value())) continue;
      // By UUID, so that a new GPU in the same slot has a past of its own.
      const Kind kind{std::string(quantity->name), "in checks",
                      finding.uuid().empty() ? finding.device() : finding.uuid()};
      all[kind].add(kind, quantity->unit.symbol, figure.value(), verdict.finished_at());
    }
  }
}

/// 0 for a wrong answer, and infinite when there is nothing earlier.
double ratio_of(const v1::Trend& trend) {
  if (!trend.has_latest()) return 0;
  return trend.has_earlier_median() ? trend.latest() / trend.earlier_median() : INFINITY;
}

/// The cells under `trend_headings`.
std::vector<std::string> cells_of(const v1::Trend& trend) {
  const bool has_both = trend.has_latest() && trend.has_earlier_median();
  return {has_both ? fmt::format("{:+.1f}%", 100 * (ratio_of(trend) - 1)) : "-",
          trend.has_latest() ? format_rate(trend.latest(), trend.unit()) : "WRONG",
          trend.has_earlier_median()
              ? fmt::format("{} of {}", format_rate(trend.earlier_median(), trend.unit()),
                            trend.earlier_count())
              : "-",
          format_time(trend.latest_at()), trend.kind()};
}

std::vector<std::string> trend_headings() {
  return {"CHANGE", "LATEST", "EARLIER MEDIAN", "FINISHED", "MEASURED"};
}

std::vector<std::string> after_cell(const std::string& first, std::vector<std::string> cells) {
  cells.insert(cells.begin(), first);
  return cells;
}

}  // namespace

std::vector<v1::Trend> find_trends(const v1::ListHistoryResponse& history) {
  std::map<Kind, Series> all;
  for (const auto& result : history.results()) {
    const double rate = result.throughput_bytes_per_second();
    if (result.share().by_user() || (result.verified() && !is_measured(rate))) continue;
    const auto kind = kind_of(result);
    all[kind].add(kind, "B/s", result.verified() ? rate : 0, result.finished_at());
  }
  for (const auto& verdict : history.verdicts()) add_figures(all, verdict);
  std::vector<v1::Trend> trends;
  trends.reserve(all.size());
  for (const auto& [kind, series] : all) trends.push_back(series.trend());
  std::ranges::stable_sort(trends, {}, ratio_of);
  return trends;
}

std::string render_trends(const v1::ListHistoryResponse& history) {
  Table table(trend_headings());
  std::size_t without_past = 0;
  for (const auto& trend : history.period().trends()) {
    if (std::isinf(ratio_of(trend))) {
      ++without_past;
    } else {
      table.add(cells_of(trend));
    }
  }
  if (std::cmp_equal(without_past, history.period().trends_size())) {
    return "Nothing was measured twice in that time.\n";
  }
  if (without_past == 0) return table.render();
  return fmt::format("{}{} measured only once in that time.\n", table.render(),
                     counted(without_past, "more rate was", "more rates were"));
}

std::string render_fleet_trends(const Responses<v1::ListHistoryResponse>& answers) {
  std::multimap<double, std::vector<std::string>> rows;
  std::vector<std::string> steady;
  std::vector<std::string> without_past;
  for (const auto& [node, history] : answers.responded) {
    const double worst =
        history.period().trends().empty() ? INFINITY : ratio_of(history.period().trends(0));
    if (worst >= outlier_limit) (std::isinf(worst) ? without_past : steady).push_back(node);
    for (const auto& trend : history.period().trends()) {
      if (ratio_of(trend) >= outlier_limit) break;
      rows.emplace(ratio_of(trend), after_cell(node, cells_of(trend)));
    }
  }
  Table table(after_cell("NODE", trend_headings()));
  for (const auto& [ratio, cells] : rows) table.add(cells);
  auto text = rows.empty() ? "" : table.render();
  if (!steady.empty()) {
    text += fmt::format("No rate has fallen by over a tenth on {}\n", describe_nodes(steady));
  }
  if (!without_past.empty()) {
    text += fmt::format("Nothing was measured twice in that time on {}\n",
                        describe_nodes(without_past));
  }
  return text;
}

}  // namespace preheat::client
