#include "common/benchmarks/request.h"
#include "tests/unit/accept/samples.h"

namespace preheat::client {
namespace {

/// Has the first `runs` runs of links name these ends.
auto naming(const std::vector<std::string>& ends, int runs = 99) {
  return [=](v1::BenchResult& result) mutable {
    if (!result.has_link_survey() || runs-- <= 0) return;
    result.mutable_link_survey()->add_faults()->mutable_ends()->Add(ends.begin(), ends.end());
  };
}

TEST(Network, HealthyNodesRunEachPartOnceWithValidRequests) {
  Batch batch;
  batch.add_healthy(3);
  batch.buffers = "device";
  batch.spoil = [](auto& result) { validate(result.request()); };
  EXPECT_EQ(exit_status_of(batch.finish()), ExitStatus::good);
  EXPECT_THAT(batch.runs,
              ElementsAre("links n1,n2,n3", "allreduce n1,n2,n3", "links/gpu0 n1,n2,n3"));
}

TEST(Network, ASlowGpuHelpsToFindASlowAdapterAndBothStayOutOfTheAllReduce) {
  Batch batch;
  batch.add_healthy(3);
  batch.add({0.8, 1});
  batch.adapters["n2"] = 0.5;
  const auto result = batch.finish();
  EXPECT_THAT(outcomes_of(result), ElementsAre(accepted, rejected, accepted, rejected));
  EXPECT_THAT(result.nodes(1).reasons(),
              ElementsAre("its network is slow: fastest link 10.0 GB/s, expected 14.0 GB/s or more "
                          "(the other nodes reach 20.0 GB/s)"));
  EXPECT_THAT(batch.runs, ElementsAre("links n1,n2,n3,n4", "links n1,n2,n3,n4", "links n1,n2,n3,n4",
                                      "allreduce n1,n3"));
}

TEST(Network, ASlowRailRejectsItsNode) {
  Batch batch;
  batch.add_healthy(3);
  batch.buffers = "device";
  batch.adapters["n3/gpu0"] = 0.5;
  const auto result = batch.finish();
  EXPECT_THAT(outcomes_of(result), ElementsAre(accepted, accepted, rejected));
  EXPECT_THAT(result.nodes(2).reasons(0), HasSubstr("rail gpu0 is slow"));
}

TEST(Network, OnlyWhatThreeRunsFindCounts) {
  for (const int runs : {1, 2, 3}) {
    Batch batch;
    batch.add_healthy(3);
    batch.spoil = naming({"N2.example.org"}, runs);
    EXPECT_THAT(outcomes_of(batch.finish()),
                ElementsAre(accepted, runs == 3 ? rejected : accepted, accepted));
  }
}

TEST(Network, OneSlowLinkProvesNothingAgainstEitherEnd) {
  Batch batch;
  batch.add_healthy(4);
  batch.spoil = naming({"n2", "n4"});
  auto explained = batch;
  explained.adapters["n4"] = 0.6;
  EXPECT_THAT(outcomes_of(batch.finish()), ElementsAre(accepted, incomplete, accepted, incomplete));
  EXPECT_THAT(outcomes_of(explained.finish()), ElementsAre(accepted, accepted, accepted, rejected));
}

TEST(Network, LatencyCountsOnlyWhenEveryLinkOfTheNodeHasIt) {
  for (const bool is_on_every_link : {true, false}) {
    Batch batch;
    batch.add_healthy(4);
    batch.spoil = [&](v1::BenchResult& result) {
      if (!result.has_link_survey()) return;
      naming({"n1"})(result);
      naming({"n2", "n3"})(result);
      auto& survey = *result.mutable_link_survey();
      for (auto& fault : *survey.mutable_faults()) fault.set_relative_bandwidth(1);
      survey.mutable_typical()->set_latency_seconds(1e-6);
      for (auto& link : *survey.mutable_links()) link.mutable_figures()->set_latency_seconds(1e-5);
      if (!is_on_every_link) survey.mutable_links(0)->mutable_figures()->set_latency_seconds(1e-6);
    };
    EXPECT_THAT(outcomes_of(batch.finish()),
                ElementsAre(is_on_every_link ? rejected : accepted, accepted, accepted, accepted));
  }
}

TEST(Network, OneNodeNeedsPartners) {
  const auto alone = healthy_result(1).nodes(0);
  EXPECT_EQ(alone.outcome(), incomplete);
  EXPECT_EQ(describe_parts(alone.skipped(0)), "the links and the all-reduce");
  EXPECT_THAT(alone.skipped(0).remedy(), HasSubstr("--reference"));
  for (const double speed : {1.0, 0.5}) {
    Batch batch;
    batch.add();
    batch.add_reference();
    batch.add_reference();
    batch.adapters["n1"] = speed;
    EXPECT_THAT(outcomes_of(batch.finish()), ElementsAre(speed == 1 ? accepted : rejected));
  }
}

TEST(Network, TwoNodesNeedASavedResultForTheirLink) {
  EXPECT_THAT(outcomes_of(healthy_result(2)), ElementsAre(incomplete, incomplete));
  Batch batch;
  batch.add_healthy(2);
  batch.criteria.saved = healthy_result(4);
  auto slow = batch;
  slow.adapters["n1"] = 0.5;
  EXPECT_THAT(outcomes_of(batch.finish()), ElementsAre(accepted, accepted));
  EXPECT_THAT(outcomes_of(slow.finish()), ElementsAre(incomplete, incomplete));
}

TEST(Network, TheOthersRunAgainWithoutANodeThatGaveAWrongSum) {
  for (const bool is_named : {true, false}) {
    Batch batch;
    batch.add_healthy(3);
    batch.spoil = [&](v1::BenchResult& result) {
      result.set_verified(batch.runs.back() != "allreduce n1,n2,n3");
      if (is_named) result.add_blamed_hosts("n2");
    };
    EXPECT_EQ(outcomes_of(batch.finish()), is_named
                                               ? (std::vector{accepted, rejected, accepted})
                                               : (std::vector{incomplete, incomplete, incomplete}));
  }
}

TEST(Network, ARunThatFailsOrIsInterruptedAcceptsNoNode) {
  Batch batch;
  batch.add_healthy(3);
  auto interrupted = batch;
  interrupted.is_interrupted = true;
  EXPECT_EQ(interrupted.finish().nodes(0).skipped(0).reason(), "interrupted");
  EXPECT_TRUE(interrupted.runs.empty());
  batch.spoil = [](auto&) { fail(Fault::unavailable, "the run hung"); };
  const auto result = batch.finish();
  EXPECT_THAT(outcomes_of(result), testing::Each(incomplete));
  EXPECT_EQ(result.nodes(2).skipped(0).reason(), "the run hung");
}

TEST(Network, RunsOnlyWhereSlurmWouldStartIt) {
  const auto may_run = [](const std::string& state, bool has_reservation = false) {
    NodeRecord record("n1");
    skip_unless_schedulable(record, {.state = state}, has_reservation);
    return record.may_run(Acceptance::LINKS);
  };
  EXPECT_TRUE(may_run("idle"));
  EXPECT_TRUE(may_run("idle+maintenance+reserved", true));
  EXPECT_FALSE(may_run("idle", true));
  for (const auto* state : {"", "idle+drain", "down", "mixed", "allocated", "idle+reserved"}) {
    EXPECT_FALSE(may_run(state)) << state;
  }
}

}  // namespace
}  // namespace preheat::client
