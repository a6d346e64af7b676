#include "daemon/jobs/job_table.h"

#include <gmock/gmock.h>

#include "common/error.h"

namespace preheat::daemon {
namespace {

JobRow row_of(const std::string& id, uid_t uid = 1, JobRow::State state = JobRow::State::starting) {
  JobRow row{.state = state};
  row.record.mutable_job()->set_id(id);
  row.record.mutable_job()->set_uid(uid);
  return row;
}

TEST(JobTable, AJobCannotBeStartedTwiceAtOnceOrFinishedBeforeItRuns) {
  JobTable jobs;
  jobs.add(row_of("7"));
  EXPECT_THROW(jobs.add(row_of("7")), Error);
  EXPECT_EQ(jobs.running(), 0U);
  EXPECT_FALSE(jobs.begin_finish("7", {}));
}

TEST(JobTable, OneCallerFinishesAJobWhichFreesItsGpusAndKeepsItsCaches) {
  JobTable jobs;
  auto row = row_of("7", 1, JobRow::State::running);
  row.record.set_nodes("n[1-4]");
  row.caches = JobRow::Caches::in_use;
  row.is_allocated = true;
  row.gpus = {{"GPU-a"}};
  jobs.add(row);
  EXPECT_EQ(jobs.allocations().at("7"), row.gpus);

  EXPECT_EQ(jobs.begin_finish("7", {}).value().record.nodes(), "n[1-4]");
  EXPECT_FALSE(jobs.begin_finish("7", {}));
  EXPECT_FALSE(jobs.update("7", [](JobRow& job) { job.is_allocated = true; }));
  EXPECT_THAT(jobs.allocations(), testing::IsEmpty());
  EXPECT_EQ(jobs.cache_users().at(1), 1U);
  jobs.remove_finished("7");
  EXPECT_FALSE(jobs.find("7"));
}

TEST(JobTable, ARequeuedJobOutlivesTheEndOfItsFirstRun) {
  JobTable jobs;
  jobs.add(row_of("7", 1, JobRow::State::running));
  ASSERT_TRUE(jobs.begin_finish("7", {}));
  jobs.add(row_of("7"));
  jobs.remove_finished("7");
  EXPECT_EQ(jobs.find("7").value().state, JobRow::State::starting);
}

TEST(JobTable, OnlyJobsOutsideSlurmAreLimitedAndForEachUser) {
  JobTable jobs;
  for (std::size_t number = 0; number < JobTable::max_jobs_per_user; ++number) {
    jobs.add(row_of("run-" + std::to_string(number)));
  }
  EXPECT_THROW(jobs.add(row_of("run-more")), Error);
  EXPECT_NO_THROW(jobs.add(row_of("run-other", 2)));
  EXPECT_NO_THROW(jobs.add(row_of("7")));
}

}  // namespace
}  // namespace preheat::daemon
