#include "daemon/cache/agent/start_barrier.h"

#include <thread>

#include <gmock/gmock.h>

namespace preheat::daemon::cache {
namespace {

TEST(StartBarrier, StepsRunOnlyUntilAJobIsReleased) {
  const Clock::time_point due(std::chrono::seconds(2));
  StartBarrier barrier;
  std::string events;
  const auto step = [&] { events += "step "; };
  barrier.hold("1", due, [&] { events += "reply "; });
  EXPECT_EQ(barrier.release_overdue(due - std::chrono::seconds(1)), due);
  EXPECT_TRUE(barrier.while_idle(step));
  EXPECT_EQ(barrier.release_overdue(due), Deadline::max());
  EXPECT_FALSE(barrier.while_idle(step));
  barrier.release("1", Deadline::max());
  EXPECT_EQ(barrier.released_at("1"), due);
  barrier.remove("1");
  EXPECT_TRUE(barrier.while_idle(step));
  EXPECT_EQ(events, "step reply step ");
}

TEST(StartBarrier, AReplyWaitsForAStepThatIsUnderWay) {
  StartBarrier barrier;
  bool step_is_over = false;
  bool was_over_at_reply = false;
  barrier.hold("1", {}, [&] { was_over_at_reply = step_is_over; });
  std::thread releaser;
  barrier.while_idle([&] {
    releaser = std::thread([&] { barrier.release_overdue({}); });
    for (int turn = 0; turn < 1000; ++turn) std::this_thread::yield();
    step_is_over = true;
  });
  releaser.join();
  EXPECT_TRUE(was_over_at_reply);
}

TEST(StartBarrier, AJobOfAnEarlierAgentIsRunning) {
  StartBarrier barrier;
  barrier.add_running("1");
  EXPECT_FALSE(barrier.while_idle([] {}));
}

}  // namespace
}  // namespace preheat::daemon::cache
