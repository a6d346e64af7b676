#include <gtest/gtest.h>

#include "common/text.h"
#include "common/units.h"
#include "daemon/cache/model/command_digest.h"
#include "daemon/cache/model/saving_estimate.h"

namespace preheat::daemon::cache {
namespace {

Clock::time_point at_second(double seconds) {
  return Clock::time_point(std::chrono::duration_cast<Clock::duration>(Seconds(seconds)));
}

/// In a job that never pauses.
JobMoment busy_at(double seconds) { return {at_second(seconds), seconds}; }

constexpr JobCommand trainer{.digest = 7};

/// Entries of one job, each with the second at which it is written or read.
using Timeline = std::vector<std::pair<std::string, double>>;
using Costs = std::map<std::string, v1::CompileCost>;

Costs compile_all(const Timeline& writes, const std::string& tool = "jit") {
  SavingEstimate cold;
  Costs costs;
  for (const auto& [key, second] : writes) {
    if (const auto cost = cold.note_write(tool, key, busy_at(second), trainer)) costs[key] = *cost;
  }
  return costs;
}

SavingEstimate hit_all(const Costs& costs, const Timeline& reads) {
  SavingEstimate warm;
  for (const auto& [key, second] : reads)
    warm.note_hit("jit", key, busy_at(second), trainer, costs.at(key));
  return warm;
}

TEST(SavingEstimate, LeavesOutWhatBothJobsDoInWhateverOrderTheyRead) {
  const auto costs = compile_all({{"a", 20}, {"b", 35}});
  EXPECT_EQ(hit_all(costs, {{"a", 10}, {"b", 11}}).saved_seconds(), 24);
  EXPECT_EQ(hit_all(costs, {{"b", 10}, {"a", 11}}).saved_seconds(), 24);
  EXPECT_EQ(hit_all(costs, {{"a", 10}}).saved_seconds(), 10);
}

TEST(SavingEstimate, CountsACommandsStartOnceOrNotAtAll) {
  auto costs = compile_all({{"a", 20}, {"b", 35}});
  costs.merge(compile_all({{"c", 30}}));
  EXPECT_EQ(hit_all(costs, {{"a", 10}, {"c", 11}}).saved_seconds(), 10);
  EXPECT_EQ(hit_all(costs, {{"b", 10}}).saved_seconds(), std::nullopt);
}

TEST(SavingEstimate, TakesOffTheLoadingAfterAHit) {
  auto warm = hit_all(compile_all({{"a", 20}}), {{"a", 10}});
  for (const double second : {10.5, 11.0, 60.0}) warm.note_load(busy_at(second));
  EXPECT_EQ(warm.saved_seconds(), 9);
}

TEST(SavingEstimate, DoesNotAddUpToolsThatOverlap) {
  auto warm = hit_all(compile_all({{"graph", 30}}), {{"graph", 10}});
  warm.note_hit("inner", "kernel", busy_at(10), trainer, compile_all({{"kernel", 25}})["kernel"]);
  EXPECT_EQ(warm.saved_seconds(), 20);
}

TEST(SavingEstimate, IgnoresWhatFollowsLongWork) {
  EXPECT_FALSE(compile_all({{"train", 20}, {"evaluate", 3600}}).contains("evaluate"));
  const auto costs = compile_all({{"train", 20}, {"evaluate", 300}});
  EXPECT_EQ(hit_all(costs, {{"train", 10}, {"evaluate", 200}}).saved_seconds(), 10);
}

TEST(SavingEstimate, HasNoneForNoiseOrForAnEntryThatIsCompiledAgain) {
  const auto costs = compile_all({{"a", 100}});
  EXPECT_EQ(hit_all(costs, {{"a", 98}}).saved_seconds(), std::nullopt);
  auto warm = hit_all(costs, {{"a", 10}});
  EXPECT_EQ(warm.note_write("jit", "a", busy_at(90), trainer)->busy_seconds(), 90);
  EXPECT_EQ(warm.saved_seconds(), std::nullopt);
  EXPECT_EQ(warm.compile_seconds(), 90);
}

TEST(BusyClock, RunsWhileAProcessComputesOrWaitsForACore) {
  BusyClock clock(at_second(0));
  const auto advance = [&](double second, double cpu, double queued) {
    clock.advance(at_second(second),
                  {{.pid = 1, .command = 7, .cpu_seconds = cpu, .queued_seconds = queued}}, false);
    return clock.moment_at(at_second(second)).busy_seconds;
  };
  EXPECT_NEAR(advance(1, 16, 0), 1, 1e-9);   // On 16 cores.
  EXPECT_NEAR(advance(11, 16, 0), 1, 1e-9);  // Asleep.
  EXPECT_NEAR(advance(21, 17, 0), 1, 1e-9);  // Polling.
  EXPECT_NEAR(advance(25, 18, 3), 5, 1e-9);  // On a crowded node.
  clock.advance(at_second(26), {}, true);    // It writes an entry and exits.
  EXPECT_NEAR(clock.moment_at(at_second(25.5)).busy_seconds, 5.5, 1e-9);
  EXPECT_EQ(clock.main_command(at_second(25.5))->digest, 7U);
}

TEST(BusyClock, TakesTheProgramBetweenTheShellAndTheCompiler) {
  BusyClock clock(at_second(0));
  JobProcess shell{.pid = 1, .command = 1, .cpu_seconds = 0.01};
  clock.advance(at_second(60), {shell, {.pid = 2, .command = 2, .cpu_seconds = 60}}, false);
  shell.children_cpu_seconds = 60;
  clock.advance(at_second(70),
                {{.pid = 4, .started_at = at_second(62), .command = 4, .cpu_seconds = 8},
                 {.pid = 3, .started_at = at_second(60), .command = 3, .cpu_seconds = 2},
                 shell},
                true);
  const auto command = clock.main_command(at_second(69));
  EXPECT_EQ(command->digest, 3U);
  EXPECT_NEAR(command->start.busy_seconds, 60, 1e-9);
}

TEST(BusyClock, KeepsAProgramThatEndedRightAfterItsLastEntry) {
  BusyClock clock(at_second(0));
  JobProcess shell{.pid = 1, .command = 1, .cpu_seconds = 0.03};
  clock.advance(at_second(9), {shell, {.pid = 2, .command = 2, .cpu_seconds = 9}}, false);
  shell.children_cpu_seconds = 10;
  clock.advance(at_second(10), {shell}, true);
  EXPECT_EQ(clock.main_command(at_second(10.01))->digest, 2U);
  EXPECT_NEAR(clock.moment_at(at_second(10.01)).busy_seconds, 10.01, 1e-6);
}

TEST(BusyClock, TakesUnseenTimeBeforeAHitAsBusyAndBeforeAWriteAsItWas) {
  BusyClock clock(at_second(0));
  clock.advance(at_second(1), {{.pid = 1, .command = 1, .cpu_seconds = 0.1}}, false);
  clock.advance(at_second(3), {}, true);
  EXPECT_EQ(clock.moment_at(at_second(2)).busy_seconds, 0);
  EXPECT_EQ(clock.latest_moment_at(at_second(2)).busy_seconds, 1);
}

TEST(CommandDigest, IgnoresOnlyWhatASweepVaries) {
  const auto of = [](std::string_view line) { return command_digest(split(line, " ")); };
  EXPECT_EQ(of("/a/python t.py --seed 1 optim.lr=0.1 --output_dir=x"),
            of("/b/python t.py --seed 2 optim.lr=0.2 --output_dir=y"));
  EXPECT_NE(of("python t.py --epochs 1"), of("python t.py --epochs 9"));
  EXPECT_NE(of("python t.py --log --fast"), of("python t.py --log --slow"));
  EXPECT_NE(of("python t.py --export a"), of("python t.py --export b"));
  EXPECT_NE(of("python t.py"), of("python u.py"));
}

}  // namespace
}  // namespace preheat::daemon::cache
