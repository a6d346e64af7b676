#include "daemon/cache/quotas.h"

#include <gmock/gmock.h>

#include "daemon/cache/agent_schedule.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;

v1::CacheUsage usage_of(const std::map<std::int64_t, std::uint64_t>& bytes_by_time) {
  v1::CacheUsage usage;
  for (const auto& [time, bytes] : bytes_by_time) {
    auto& slice = *usage.add_ages();
    slice.set_used_at(time);
    *slice.mutable_size() = footprint(bytes, 1);
    *usage.mutable_used() = plus(usage.used(), slice.size());
  }
  return usage;
}

TEST(PlanShrinking, TakesTheOldestButLeavesEverybodyAnEqualShare) {
  const auto small = usage_of({{1, 20}});
  const auto idle = usage_of({{2, 30}, {3, 30}});
  const auto busy = usage_of({{9, 80}});
  const auto plan = plan_shrinking({{1, &small}, {2, &idle}, {3, &busy}}, footprint(120, 100));
  EXPECT_FALSE(plan.contains(1));
  EXPECT_EQ(plan.at(2).bytes(), 40U);
  EXPECT_EQ(plan.at(3).bytes(), 60U);
  EXPECT_TRUE(plan_shrinking({{2, &idle}, {3, &busy}}, footprint(140, 100)).empty());
}

TEST(Quotas, AUserGetsTheSmallerOfTheirOwnLimitAndTheNodes) {
  const auto allowance = Quotas({}, footprint(10, 500), footprint(100, 50)).allowance(1);
  EXPECT_EQ(allowance.bytes(), 10U);
  EXPECT_EQ(allowance.inodes(), 50U);
}

TEST(Quotas, OverTheNodesLimitOnlyTheOldestShrink) {
  const auto old = usage_of({{1, 70}});
  const auto recent = usage_of({{2, 50}});
  const Quotas quotas({{1, &old}, {2, &recent}}, footprint(80, 9), footprint(100, 9));
  EXPECT_EQ(quotas.allowance(1).bytes(), 50U);
  EXPECT_EQ(quotas.allowance(2).bytes(), 80U);
}

TEST(Quotas, AUserOverTheLimitIsRefusedOnlyWhileAnotherOfTheirJobsRuns) {
  const Quotas quotas({}, footprint(10, 9), footprint(100, 9));
  EXPECT_TRUE(quotas.admits_job(1, footprint(10, 9), true));
  EXPECT_TRUE(quotas.admits_job(1, footprint(11, 1), false));
  EXPECT_FALSE(quotas.admits_job(1, footprint(11, 1), true));
  EXPECT_FALSE(quotas.admits_job(1, footprint(1, 10), true));
}

TEST(AgentSchedule, FailedPublishingIsRetriedAtGrowingIntervals) {
  AgentFacts facts{.publish_interval = 10s};
  facts.usage.set_unpublished_entries(1);
  facts.usage.set_store_problem("full");
  AgentHistory history;
  std::vector<int> tries;
  for (int second = 0; second < 160; ++second) {
    if (history.take_refresh(facts, Clock::time_point(1s * second))) tries.push_back(second);
  }
  EXPECT_THAT(tries, testing::ElementsAre(11, 32, 73, 154));
  facts.sharing_paused = true;
  EXPECT_FALSE(history.take_refresh(facts, Clock::time_point(1h)));
}

TEST(AgentSchedule, ARunningJobsLostAgentIsReplaced) {
  AgentHistory history;
  EXPECT_FALSE(history.take_refresh({.has_jobs = true}, Clock::time_point(1s)));
  EXPECT_TRUE(history.take_refresh({.has_jobs = true}, Clock::time_point(3s)));
  EXPECT_FALSE(history.take_refresh({.has_jobs = true, .has_agent = true}, Clock::time_point(9s)));
}

TEST(AgentSchedule, AnAgentLingersAndStaysForATransfer) {
  const AgentHistory history;
  AgentFacts facts{.has_agent = true};
  EXPECT_FALSE(history.is_idle(facts, Clock::time_point(14s)));
  EXPECT_TRUE(history.is_idle(facts, Clock::time_point(16s)));
  facts.usage.set_transferring(true);
  EXPECT_FALSE(history.is_idle(facts, Clock::time_point(1h)));
}

}  // namespace
}  // namespace preheat::daemon::cache
