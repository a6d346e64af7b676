#include <gmock/gmock.h>

#include "client/report/gather.h"
#include "client/report/history_digest.h"
#include "client/report/link_matrix.h"
#include "client/report/page.h"
#include "client/report/rooflines.h"
#include "client/report/trends.h"
#include "common/benchmarks/comparison.h"
#include "tests/unit/report/samples.h"

namespace preheat::client {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

v1::BenchResult& add_sum(v1::Report::Node& node, std::uint64_t elements, double rate) {
  auto& result = add_result(node, v1::REDUCE, rate);
  result.mutable_request()->set_elements(elements);
  return result;
}

v1::ListHistoryResponse history_of(const v1::Report::Node& node) {
  v1::ListHistoryResponse history;
  *history.mutable_results() = node.results();
  return history;
}

TEST(Supersedes, ASmallerProblemDoesNotUntilAWeekHasPassed) {
  v1::Report report;
  auto& node = add_node(report, "n1");
  const auto huge = add_sum(node, 1 << 30, 1);
  auto usual = add_sum(node, 1 << 28, 1);
  auto tiny = add_sum(node, 1000, 1);
  EXPECT_TRUE(supersedes(usual, huge) && supersedes(usual, tiny) && supersedes(tiny, tiny));
  EXPECT_FALSE(supersedes(tiny, usual));
  tiny.mutable_finished_at()->set_seconds(8 * 86400);
  EXPECT_TRUE(supersedes(tiny, usual));
  usual.mutable_share()->set_nodes(64);
  EXPECT_FALSE(supersedes(usual, huge));
  usual.mutable_request()->set_scaling(v1::BenchRequest::WEAK);
  EXPECT_TRUE(supersedes(usual, huge));
}

TEST(Supersedes, ASlowLinkStaysUntilItIsMeasuredAgainAndCanBeJudged) {
  const auto has_fault_after = [](std::uint32_t nodes, std::uint64_t bytes, const char* partner) {
    v1::Report report;
    auto& node = add_node(report, "a");
    auto& newer = add_survey(node, nodes);
    newer.mutable_request()->set_message_bytes(bytes);
    add_link(newer, partner, 20e9);
    if (nodes > 2) add_link(newer, "d", 20e9);
    newer.mutable_link_survey()->set_measured_links(newer.link_survey().links_size());
    add_slow_link(add_survey(node, 4), "a", "b");
    const auto history = history_of(node);
    node.clear_results();
    keep_results(node, history);
    const auto matrix = matrix_between_nodes(report);
    EXPECT_EQ(matrix.message_bytes, 4 << 20);
    EXPECT_EQ(matrix.cells.at({0, 1}).is_slow, !Assessment(report).concerns.empty());
    return matrix.cells.at({0, 1}).is_slow;
  };
  EXPECT_TRUE(has_fault_after(2, 8, "b"));
  EXPECT_TRUE(has_fault_after(4, 8, "b"));
  EXPECT_TRUE(has_fault_after(2, 4 << 20, "b"));
  EXPECT_TRUE(has_fault_after(4, 4 << 20, "c"));
  EXPECT_FALSE(has_fault_after(4, 4 << 20, "b"));
}

TEST(Supersedes, ANodeThatSlowedAnAllReduceStaysNamedUntilPairsRunAgain) {
  v1::BenchResult older;
  older.mutable_request()->set_benchmark(v1::ALLREDUCE);
  auto newer = older;
  older.mutable_allreduce()->add_faults()->set_host("a");
  EXPECT_FALSE(supersedes(newer, older));
  newer.mutable_allreduce()->set_measured_pairs(4);
  EXPECT_TRUE(supersedes(newer, older));
  newer.mutable_request()->set_library(v1::BenchRequest::NCCL);
  EXPECT_FALSE(supersedes(newer, older));
}

TEST(FleetHistory, RunsOnOtherNumbersOfNodesOrOtherModelsAreNotCompared) {
  v1::Report report;
  Responses<v1::ListHistoryResponse> answers;
  for (const std::uint32_t nodes : {1, 2, 4, 4}) {
    const auto name = fmt::format("n{}", report.nodes_size());
    auto& node = add_node(report, name, 1, name == "n3" ? "A100" : "H100");
    add_sum(node, 1000, 1e9 * report.nodes_size()).mutable_share()->set_nodes(nodes);
    answers.responded.push_back({name, history_of(node)});
  }
  const auto text = render_fleet_history(answers);
  EXPECT_THAT(text, HasSubstr("reduce: 1000 elements, fp32, 1 rank on each of 4 nodes; A100\n"));
  for (const char* rate : {"1.00", "2.00", "3.00", "4.00"}) {
    EXPECT_THAT(text, ContainsRegex(fmt::format("{} GB/s +100% ", rate)));
  }
}

TEST(Trends, TheLatestIsHeldAgainstTheMedianOfItsOwnKind) {
  v1::Report report;
  auto& node = add_node(report, "n1");
  add_sum(node, 1000, 1).mutable_share()->set_by_user(true);
  add_sum(node, 10, 5);
  for (const double rate : {80, 100, 30, 101}) add_sum(node, 1000, rate);
  add_result(node, v1::STENCIL, 0).set_verified(false);
  auto history = history_of(node);
  *history.add_verdicts() = *history.add_verdicts() = node.status().verdict();
  for (auto& trend : find_trends(history)) *history.mutable_period()->add_trends() = trend;

  EXPECT_THAT(render_trends(history),
              ContainsRegex("MEASURED\n- +WRONG .*stencil.*\n"
                            "-20.0% +80.0 B/s +100 B/s of 3 .*reduce: 1000 elements.*\n"
                            ".0.0% +3.00 TB/s .*GPU-n1-0\n1 more rate was measured only once"));
  auto steady = history;
  steady.mutable_period()->mutable_trends()->DeleteSubrange(0, 2);
  EXPECT_THAT(render_fleet_trends({.responded = {{"n1", history}, {"n2", steady}, {"n3", {}}}}),
              ContainsRegex("MEASURED\nn1 +- +WRONG[^\n]*\nn1 +-20.0%[^\n]*\n"
                            "No rate has fallen by over a tenth on n2\nNothing .* on n3\n$"));
}

TEST(Sweeps, AreOneCurveOneRowAndOneMark) {
  v1::Report report;
  auto& node = add_node(report, "n1");
  auto& ceilings =
      *add_result(node, v1::ROOFLINE, 2e12).mutable_rank_reports(0)->mutable_roofline();
  ceilings.add_intensities()->set_flops_per_byte(0.5);
  ceilings.mutable_intensities(0)->set_flops_per_second(1.5e12);
  for (int power = 10; power <= 29; ++power) add_sum(node, 1ULL << power, 1e11 * power);
  auto& small = *add_result(node, v1::STENCIL, 1e12).mutable_request();
  small.add_size(512);
  small.add_size(512);

  const auto plot = plan_rooflines(report).plots.at(0);
  ASSERT_EQ(plot.marks.size(), 2);
  EXPECT_EQ(plot.marks[0].kind.bytes, 4.0 * (1 << 29));
  EXPECT_EQ(plot.roof_over(plot.marks[0]), 3e12 / 4);
  EXPECT_EQ(plot.roof_over(plot.marks[1]), 2e12 / 2);
  const auto page = render_page(Assessment(report));
  EXPECT_THAT(page, ContainsRegex("points='([0-9.,]+ ){20}'"));
  EXPECT_THAT(page, Not(HasSubstr("1024 elements")));
}

TEST(Sweeps, AnAllReducesSizesAreACurveOfBusBandwidth) {
  v1::Report report;
  auto& sweep = *add_result(add_node(report, "n1"), v1::ALLREDUCE, 1).mutable_allreduce();
  for (const int bytes : {8, 16, 32}) {
    auto& point = *sweep.add_points();
    point.set_bytes(bytes);
    point.set_bus_bytes_per_second(1e6 * bytes);
  }
  EXPECT_THAT(render_page(Assessment(report)),
              ContainsRegex("points='([0-9.,]+ ){3}'.*32.0 MB/s<small>at 32 B"));
}

TEST(Kinds, SizesAreInTheOrderOfTheirValues) {
  v1::Report report;
  auto& node = add_node(report, "n1");
  EXPECT_LT(kind_of(add_sum(node, 9, 1)), kind_of(add_sum(node, 10, 1)));
}

}  // namespace
}  // namespace preheat::client
