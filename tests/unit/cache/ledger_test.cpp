#include "daemon/cache/model/ledger.h"

#include <gmock/gmock.h>

#include "common/process.h"
#include "daemon/cache/agent/gpu_use.h"

namespace preheat::daemon::cache {
namespace {

using Pair = std::pair<std::uint64_t, std::uint64_t>;

class LedgerTest : public testing::Test {
 protected:
  static internal::Tool row() {
    internal::Tool named;
    named.set_name("tool");
    return named;
  }
  void write(const std::string& key) {
    ledger.note_shape(
        key,
        {.tool = &tool, .content_files = 1, .counted = true, .signature = ++signature, .inodes = 1},
        true, 0);
  }
  /// The job's hits and misses.
  Pair end(const std::string& job) {
    const auto counts = ledger.counts_of(job)["tool"];
    ledger.end_job(job, 0, activity);
    return {counts.hits, counts.misses};
  }
  Pair totals() {
    return {(*activity.mutable_hits())["tool"], (*activity.mutable_misses())["tool"]};
  }

  ToolRules tool{row()};
  Ledger ledger;
  internal::CacheActivity activity;
  std::uint64_t signature = 0;
};

TEST_F(LedgerTest, AnEntryThatIsWrittenIsOneMissEvenIfItIsReadBeforeAndAfter) {
  write("a");
  ledger.begin_job("1");
  ledger.note_read("a", 1);
  write("a");
  ledger.note_read("a", 1);
  EXPECT_EQ(end("1"), Pair(0, 1));
  EXPECT_EQ(totals(), Pair(0, 1));
}

TEST_F(LedgerTest, ACompilationIsOneMissHoweverManyJobsComeAndGo) {
  ledger.begin_job("long");
  for (const char* other : {"1", "2", "3"}) {
    ledger.begin_job(other);
    ledger.note_read("a", 1);
    write("a");
    end(other);
  }
  ledger.note_read("a", 1);
  EXPECT_EQ(end("long"), Pair(0, 1));
  EXPECT_EQ(totals(), Pair(0, 1));
}

TEST_F(LedgerTest, AJobThatStartsMeanwhileDoesNotMakeAReadBackAHit) {
  ledger.begin_job("1");
  write("a");
  ledger.begin_job("2");
  ledger.note_read("a", 1);
  end("1");
  end("2");
  EXPECT_EQ(totals(), Pair(0, 1));
}

TEST_F(LedgerTest, ARollingArrayKeepsCountingHits) {
  write("a");
  ledger.begin_job("0");
  for (int job = 1; job <= 10; ++job) {
    ledger.begin_job(std::to_string(job));
    ledger.note_read("a", 1);
    end(std::to_string(job - 1));
  }
  EXPECT_EQ(totals(), Pair(10, 0));
}

TEST_F(LedgerTest, ARunningJobsCountsSurviveBeingStored) {
  write("a");
  ledger.begin_job("1");
  ledger.note_read("a", 1);
  const auto shape = ledger.records().at("a").shape;
  ledger = Ledger(ledger.to_message());
  ledger.note_shape("a", shape, true, 0);
  EXPECT_EQ(end("1"), Pair(1, 0));
  EXPECT_EQ(totals(), Pair(1, 0));
}

TEST(JobsUsing, FindsTheJobWhoseProcessHasTheDeviceOpen) {
  const auto launch = [](const char* job, const char* device) {
    return Launch{
        .arguments = {"/bin/sh", "-c", std::string("exec 7<") + device + "; kill -STOP $$"},
        .environment = {{std::string(job_variable), job}}};
  };
  const Process user(launch("test-user", "/dev/full"));
  const Process other(launch("test-other", "/dev/zero"));
  const std::vector<std::string> devices{"/dev/full"};
  const auto deadline = after(std::chrono::seconds(30));
  while (!jobs_using(devices).contains("test-user") && Clock::now() < deadline) continue;
  EXPECT_THAT(jobs_using(devices), testing::ElementsAre("test-user"));
}

}  // namespace
}  // namespace preheat::daemon::cache
