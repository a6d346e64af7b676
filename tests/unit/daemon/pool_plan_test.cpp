#include "daemon/rpc/pool_plan.h"

#include <vector>

#include <gtest/gtest.h>

namespace preheat::daemon::rpc {
namespace {

using namespace std::chrono_literals;
using Servers = std::vector<ServerUse>;
using Users = std::vector<uid_t>;
constexpr auto serving = ServerUse::State::serving;

TEST(PoolPlan, EachBusyUserGetsHalfOfWhatIsLeft) {
  Servers servers;
  const auto take_all = [&](uid_t uid) {
    const auto before = servers.size();
    while (plan_pool_step(512, servers, Users{uid}).serve_waiting) servers.push_back({uid});
    return servers.size() - before;
  };
  EXPECT_EQ(take_all(1), 256U);
  EXPECT_EQ(take_all(2), 128U);
  EXPECT_EQ(take_all(3), 64U);
  for (uid_t uid = 4; uid < 1000; ++uid) take_all(uid);
  EXPECT_EQ(servers.size(), 512U);
  EXPECT_FALSE(plan_pool_step(512, servers, Users{1000}).stop_server);
}

TEST(PoolPlan, TheOldestConnectionOfTheUserWithTheFewestGoesFirst) {
  const Servers servers{{1}, {1}, {2}};
  EXPECT_EQ(plan_pool_step(10, servers, Users{1, 2, 3, 4, 3}).serve_waiting, 2U);
  EXPECT_EQ(plan_pool_step(10, servers, Users{1, 2, 2}).serve_waiting, 1U);
}

TEST(PoolPlan, TheLongestIdleConnectionOfTheUserWithTheMostMakesRoom) {
  const Servers servers{{1, serving, 1h}, {2, serving, 2s}, {2, serving, 3s}, {2, serving, 0s}};
  EXPECT_EQ(plan_pool_step(4, servers, Users{3}).stop_server, 2U);
  EXPECT_FALSE(plan_pool_step(4, servers, Users{}).stop_server);
  EXPECT_FALSE(plan_pool_step(5, servers, Users{3}).stop_server);
}

TEST(PoolPlan, NoConnectionIsClosedForAUserWhoHasMoreOrWhileItIsInUse) {
  const Servers servers{{1, serving, 1h}, {2, serving, 0s}, {2, serving, 900ms}};
  EXPECT_FALSE(plan_pool_step(3, servers, Users{2}).stop_server);
  EXPECT_EQ(plan_pool_step(3, servers, Users{3}).stop_server, 0U);
}

TEST(PoolPlan, AStoppingServerCountsAsRoomUnlessItIsStuck) {
  Servers servers{{1, ServerUse::State::stopping}, {2, serving, 1h}};
  EXPECT_FALSE(plan_pool_step(2, servers, Users{3}).stop_server);
  EXPECT_EQ(plan_pool_step(2, servers, Users{3, 4}).stop_server, 1U);
  servers[0].state = ServerUse::State::stuck;
  EXPECT_EQ(plan_pool_step(2, servers, Users{3}).stop_server, 1U);
}

}  // namespace
}  // namespace preheat::daemon::rpc
