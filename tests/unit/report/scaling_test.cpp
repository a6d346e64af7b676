#include "client/report/scaling.h"

#include <gmock/gmock.h>

#include "client/report/sweeps.h"
#include "common/error.h"
#include "tests/unit/report/samples.h"

namespace preheat::client {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(PlanNodeCounts, PowersOfTwoAndThenAll) {
  EXPECT_THAT(plan_node_counts({}, 1, 6), ElementsAre(1, 2, 4, 6));
  EXPECT_THAT(plan_node_counts({}, 2, 8), ElementsAre(2, 4, 8));
  EXPECT_THAT(plan_node_counts({3, 5}, 1, 8), ElementsAre(3, 5));
  for (const auto& wanted : std::vector<std::set<unsigned>>{{}, {2}, {1, 2}, {2, 3}}) {
    EXPECT_THROW(std::ignore = plan_node_counts(wanted, 2, 2), Error);
  }
}

TEST(AddEfficiencies, TheFirstRateIsTheBaseAndANetworksDoesNotAddUp) {
  for (const auto& [benchmark, efficiency] : {std::pair{v1::REDUCE, 0.4}, {v1::LINKS, 0.8}}) {
    v1::ScalingReport report;
    report.add_steps()->set_error("it does not fit");
    for (const auto& [nodes, rate] : {std::pair{2, 100.0}, {4, 80.0}, {8, 0.0}}) {
      auto& step = *report.add_steps();
      step.set_nodes(nodes);
      auto& result = *step.mutable_result();
      result.mutable_request()->set_benchmark(benchmark);
      result.set_verified(rate > 0);
      result.set_throughput_bytes_per_second(rate);
      result.mutable_link_survey()->mutable_typical()->set_bytes_per_second(rate);
    }
    add_efficiencies(report);
    EXPECT_FALSE(report.steps(0).has_efficiency() || report.steps(3).has_rate());
    EXPECT_EQ(report.steps(1).efficiency(), 1);
    EXPECT_DOUBLE_EQ(report.steps(2).speedup(), 0.8);
    EXPECT_DOUBLE_EQ(report.steps(2).efficiency(), efficiency);
    EXPECT_THAT(render_scaling(report),
                testing::ContainsRegex("failed: it does not fit\n.* 100% .*WRONG"));
  }
}

TEST(ScalingCurves, ComeFromTheWholeRunsRateOfOneProblem) {
  v1::Report report;
  auto& node = add_node(report, "n1");
  add_result(node, v1::REDUCE, 100);
  for (const auto& [nodes, rate] : {std::pair{2, 150}, {4, 200}, {8, 0}}) {
    auto& result = add_result(node, v1::REDUCE, 100);
    result.mutable_share()->set_nodes(nodes);
    if (rate > 0) result.set_run_rate(rate);  // Release 0.1.0 stored none.
  }
  add_result(node, v1::REDUCE, 1).mutable_request()->set_elements(10);
  const auto curves = scaling_curves(report);
  ASSERT_EQ(curves.size(), 1);
  EXPECT_THAT(curves[0].points, ElementsAre(Pair(1, 1), Pair(2, 0.75), Pair(4, 0.5)));
}

}  // namespace
}  // namespace preheat::client
