#include <gmock/gmock.h>

#include "client/report/gather.h"
#include "client/report/link_matrix.h"
#include "client/report/page.h"
#include "client/report/rooflines.h"
#include "tests/unit/report/samples.h"

namespace preheat::client {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> outliers_in(const v1::Report& report) {
  std::vector<std::string> names;
  for (const auto& comparison : compare(report)) {
    for (const auto& reading : comparison.outliers()) names.push_back(reading.node);
  }
  return names;
}

std::vector<std::string> labels_in(const v1::Report& report) {
  std::vector<std::string> labels;
  for (const auto& concern : Assessment(report).concerns) labels.push_back(concern.label);
  return labels;
}

ExitStatus status_of(const v1::Report& report) {
  return exit_status_of(report, Assessment(report).concerns);
}

TEST(Compare, NamesThoseOverATenthBelowTheMedianSlowestFirst) {
  v1::Report report;
  for (const int rate : {100, 89, 90, 40, 101, 102, 103}) {
    add_result(add_node(report, fmt::format("n{}", rate)), v1::REDUCE, rate);
  }
  EXPECT_THAT(outliers_in(report), ElementsAre("n40", "n89"));
  EXPECT_EQ(compare(report)[0].median, 100);
}

TEST(Compare, OneSlowNodeOfTwoIsNotTheNorm) {
  v1::Report report;
  add_result(add_node(report, "slow"), v1::REDUCE, 50);
  add_result(add_node(report, "fast"), v1::REDUCE, 100);
  EXPECT_THAT(outliers_in(report), ElementsAre("slow"));
}

TEST(Compare, ALowerRateInAnotherSettingIsNoOutlier) {
  const std::vector<std::function<void(v1::BenchResult&)>> differences{
      [](auto& result) { result.mutable_rank_reports(0)->set_device("A100"); },
      [](auto& result) { result.mutable_request()->set_elements(1000); },
      [](auto& result) { result.mutable_request()->set_precision(v1::FP64); },
      [](auto& result) { result.mutable_request()->set_threads(2); },
      [](auto& result) { result.mutable_share()->set_nodes(16); },
      [](auto& result) { result.mutable_spill()->set_spilled_bytes(1); },
      [](auto& result) { result.set_ranks(2); }};
  for (const auto& differ : differences) {
    v1::Report report;
    add_result(add_node(report, "usual"), v1::REDUCE, 100);
    differ(add_result(add_node(report, "other"), v1::REDUCE, 50));
    EXPECT_THAT(outliers_in(report), IsEmpty());
  }
}

TEST(Compare, AStencilThatFusedAnotherNumberOfSweepsIsNoOutlier) {
  v1::Report report;
  add_result(add_node(report, "usual"), v1::STENCIL, 100);
  auto& other = add_result(add_node(report, "other"), v1::STENCIL, 50);
  EXPECT_THAT(outliers_in(report), ElementsAre("other"));
  other.set_fused_sweeps(4);
  EXPECT_THAT(outliers_in(report), IsEmpty());
}

TEST(Compare, ASliceIsNotHeldAgainstWholeGpus) {
  v1::Report report;
  auto& status = *add_node(report, "n1", 3).mutable_status();
  status.mutable_verdict()->mutable_findings(0)->mutable_figures(0)->set_value(4e11);
  EXPECT_THAT(outliers_in(report), ElementsAre("n1"));
  status.mutable_gpus(0)->set_parent_uuid("GPU-whole");
  EXPECT_THAT(outliers_in(report), IsEmpty());
}

TEST(KeepResults, TheLatestOfAKindStandsAndUsersFiguresDoNotCount) {
  v1::Report report;
  auto& stored = add_node(report, "n1");
  add_result(stored, v1::REDUCE, 999).mutable_share()->set_by_user(true);
  add_result(stored, v1::REDUCE, 100);
  add_result(stored, v1::REDUCE, 50);
  add_result(stored, v1::REDUCE, 0).set_verified(false);
  v1::ListHistoryResponse history;
  *history.mutable_results() = stored.results();
  stored.clear_results();
  keep_results(stored, history);
  ASSERT_EQ(stored.results_size(), 2);
  EXPECT_EQ(stored.results(0).throughput_bytes_per_second(), 100);
  EXPECT_THAT(labels_in(report), ElementsAre("earlier fault"));
  EXPECT_EQ(status_of(report), ExitStatus::good);
}

TEST(CacheTotals, UsersAreSummedAndWhatCannotBeCountedStaysAbsent) {
  v1::ListCachesResponse caches;
  for (const int hits : {3, 4}) {
    auto& user = *caches.add_caches();
    user.add_tools()->set_tool("cuda");
    user.mutable_tools(0)->set_hits(hits);
    user.add_tools()->set_tool("miopen");
  }
  v1::Report::Node node;
  add_cache_totals(node, caches);
  ASSERT_EQ(node.tools_size(), 2);
  EXPECT_EQ(node.tools(0).hits(), 7);
  EXPECT_FALSE(node.tools(1).has_hits());
}

TEST(Concerns, TheGravestComeFirstAndAFaultIsNotAlsoAnOutlier) {
  v1::Report report;
  add_node(report, "noted").mutable_status()->add_problems("NVML is slow");
  add_result(add_node(report, "low"), v1::REDUCE, 80);
  add_result(add_node(report, "slow"), v1::REDUCE, 50);
  fail_gpu(*report.mutable_nodes(2), 0, v1::SLOW);
  fail_gpu(add_node(report, "wrong"), 0, v1::WRONG_ANSWER);
  for (const char* name : {"a", "b"}) add_result(add_node(report, name), v1::REDUCE, 100);
  report.add_unanswered()->set_node("dead");
  EXPECT_THAT(labels_in(report),
              ElementsAre("wrong answer", "slow", "no response", "below median", "problem"));
  EXPECT_EQ(sum_up(report, Assessment(report).concerns),
            "2 nodes with a fault, 1 without a response, 1 below the median");
}

TEST(Concerns, BothEndsOfASlowLinkShareOne) {
  v1::Report report;
  for (const char* name : {"a", "b"})
    add_slow_link(add_survey(add_node(report, name), 4), "a", "b");
  const Assessment assessment(report);
  ASSERT_EQ(assessment.concerns.size(), 1);
  EXPECT_THAT(assessment.concerns[0].nodes, ElementsAre("a", "b"));
}

TEST(Concerns, AFaultOutweighsSilenceAndAnOutlierIsNoFinding) {
  v1::Report report;
  add_result(add_node(report, "a"), v1::REDUCE, 50);
  add_result(add_node(report, "b"), v1::REDUCE, 100);
  EXPECT_EQ(status_of(report), ExitStatus::good);
  report.add_unanswered()->set_kind(v1::Unanswered::REFUSED);
  EXPECT_EQ(status_of(report), ExitStatus::bad_input);
  report.mutable_nodes(0)->add_unread("its history could not be read");
  EXPECT_EQ(status_of(report), ExitStatus::could_not_tell);
  report.mutable_nodes(1)->mutable_results(0)->set_verified(false);
  EXPECT_EQ(status_of(report), ExitStatus::finding);
}

TEST(SumUp, ANodeThatWasNotCheckedHasNotPassed) {
  v1::Report report;
  add_node(report, "a");
  add_node(report, "b");
  EXPECT_EQ(sum_up(report, {}), "All 2 nodes passed their last check");
  report.mutable_nodes(0)->mutable_status()->clear_verdict();
  fail_gpu(*report.mutable_nodes(1), 0, v1::BUSY);
  EXPECT_EQ(sum_up(report, Assessment(report).concerns), "2 nodes without a verdict");
}

TEST(Intensity, FollowsFromTheProblem) {
  v1::BenchResult result;
  auto& request = *result.mutable_request();
  request.set_benchmark(v1::REDUCE);
  request.set_precision(v1::FP64);
  EXPECT_EQ(intensity_of(result), 0.125);
  request.set_benchmark(v1::STENCIL);
  request.set_precision(v1::FP32);
  for (int axis = 0; axis < 3; ++axis) request.add_size(100);
  EXPECT_EQ(intensity_of(result), 0.75);
  request.mutable_size()->Truncate(2);
  EXPECT_EQ(intensity_of(result), 0.5);
  request.set_steps(16);
  result.set_fused_sweeps(8);
  EXPECT_EQ(intensity_of(result), 4);
  request.set_steps(12);  // Two passes, which only the rates tell.
  EXPECT_EQ(intensity_of(result), std::nullopt);
  result.set_throughput_bytes_per_second(2 * 8);
  result.set_cell_updates_per_second(12);
  EXPECT_EQ(intensity_of(result), 3);
}

TEST(Rooflines, ABenchmarkGoesOnlyUnderItsOwnHardwaresRoof) {
  v1::Report report;
  for (const double rate : {3e12, 1e12, 2.8e12}) {
    auto& node = add_node(report, fmt::format("n{}", report.nodes_size()));
    add_result(node, v1::ROOFLINE, rate);
    add_result(node, v1::REDUCE, rate / 2);
  }
  add_result(add_node(report, "old", 1, "A100"), v1::REDUCE, 1e11);
  const auto [plots, without_ceilings] = plan_rooflines(report);
  EXPECT_THAT(without_ceilings, ElementsAre("A100"));
  ASSERT_EQ(plots.size(), 1);
  ASSERT_EQ(plots[0].marks.size(), 1);
  const auto& mark = plots[0].marks[0];
  EXPECT_EQ(mark.flops_per_second, 1.4e12 / 4);
  EXPECT_EQ(plots[0].roof_over(mark), 2.8e12 / 4);
  EXPECT_EQ(mark.slowest_device, "n1 GPU 0");
}

TEST(LinkMatrix, JoinsSharesByTheRanksHostNamesAndTheNewerEndCounts) {
  v1::Report report;
  auto& newer = add_survey(add_node(report, "a"), 3);
  auto& older = add_survey(add_node(report, "b"), 3);
  report.mutable_nodes(1)->mutable_status()->set_name("10.0.0.2:9747");
  newer.mutable_finished_at()->set_seconds(100);
  add_link(newer, "b", 19e9);
  add_link(older, "a", 7e9);
  add_slow_link(older, "b", "outside");
  add_survey(add_node(report, "small"), 3).mutable_request()->set_message_bytes(1024);

  const auto matrix = matrix_between_nodes(report);
  EXPECT_THAT(matrix.names, ElementsAre("a", "10.0.0.2:9747", "outside"));
  EXPECT_THAT(matrix.other_message_size, ElementsAre("small"));
  EXPECT_EQ(matrix.rows, 2);
  EXPECT_EQ(matrix.cells.at({1, 0}).bytes_per_second, 19e9);
  EXPECT_TRUE(matrix.cells.at({1, 2}).is_slow);
  EXPECT_FALSE(matrix.cells.contains({0, 2}));
}

TEST(LinkMatrix, ABlockShowsItsWorstLinkEvenWhenOnlyItsLatencyIsBad) {
  LinkMatrix matrix;
  matrix.cells = {{{0, 5}, {.bytes_per_second = 10}},
                  {{1, 6}, {.bytes_per_second = 20, .is_slow = true}},
                  {{5, 0}, {.bytes_per_second = 20}},
                  {{6, 1}, {.bytes_per_second = 15}}};
  const auto blocks = worst_in_blocks(matrix, 5);
  EXPECT_EQ(blocks.size(), 2);
  EXPECT_TRUE(blocks.at({0, 1}).is_slow);
  EXPECT_EQ(blocks.at({1, 0}).bytes_per_second, 15);
}

}  // namespace
}  // namespace preheat::client
