#include <gtest/gtest.h>

#include "daemon/base/wall_clock.h"

namespace preheat::daemon {
namespace {

using namespace std::chrono_literals;
using Days = std::chrono::days;

constexpr Days month{30};
constexpr Days decade{3650};

class JumpLogTest : public testing::Test {
 protected:
  JumpLogTest() { log.observe(now); }

  /// Through the stored form, as after a restart.
  std::optional<Seconds> pass(Seconds time, Seconds jump = 0s) {
    now.uptime += time;
    now.wall += time + jump;
    log = JumpLog(log.stored());
    return log.observe(now);
  }
  std::optional<Seconds> reboot(Seconds time_off) {
    now.boot_id += "x";
    now.uptime = 0s;
    return pass(1min, time_off);
  }

  ClockReading now{"boot", Seconds(1.8e9), 100s};
  JumpLog log;
};

TEST_F(JumpLogTest, PassingTimeAndSmallStepsAreNoJumps) {
  EXPECT_FALSE(pass(decade));
  EXPECT_FALSE(pass(1s, -59s));
  EXPECT_EQ(log.stretch(month), month);
}

TEST_F(JumpLogTest, AJumpForwardCountsUntilAllFromBeforeItIsReallyOld) {
  EXPECT_EQ(pass(1s, decade), decade);
  pass(month - 1s);
  EXPECT_EQ(log.stretch(month), month + decade);
  EXPECT_EQ(log.stretch(1h), 1h);
  EXPECT_FALSE(log.jump_within(Days(1)));
  pass(1s);
  EXPECT_EQ(log.stretch(month), month);
}

TEST_F(JumpLogTest, AJumpBackDoesNotCancelOneForward) {
  EXPECT_EQ(pass(1s, -decade), -decade);
  pass(1h, decade);
  EXPECT_EQ(log.stretch(month), month + decade);
}

TEST_F(JumpLogTest, TimeSwitchedOffIsNoAgeAndNoNewsUnlessItIsLongOrNegative) {
  EXPECT_FALSE(reboot(Days(3)));
  EXPECT_EQ(log.stretch(month), month + Days(3));
  EXPECT_EQ(reboot(decade), decade);
  EXPECT_EQ(reboot(-1h), -1h);
}

TEST_F(JumpLogTest, AClockThatKeepsJumpingLosesNoJumpAndFillsNoDisk) {
  for (int jump = 0; jump < 1000; ++jump) pass(1s, 1h);
  EXPECT_EQ(log.stretch(month), month + 1000h);
  EXPECT_LT(log.stored().size(), 2000U);
}

TEST(JumpLog, DamagedTextIsAnEmptyLog) {
  JumpLog log("boot 12 nonsense");
  EXPECT_FALSE(log.observe(read_clocks()));
}

}  // namespace
}  // namespace preheat::daemon
