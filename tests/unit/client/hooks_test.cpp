#include <gtest/gtest.h>

#include "client/fleet/slurm.h"
#include "client/hooks/drain_plan.h"
#include "client/launch/job_variables.h"

namespace preheat::client {
namespace {

v1::Verdict verdict_of(v1::Outcome outcome, v1::Blame blame) {
  v1::Verdict verdict;
  verdict.set_outcome(outcome);
  verdict.set_blame(blame);
  verdict.set_reason("GPU 1 is \"odd\"\n");
  return verdict;
}

TEST(CallsForDrain, OnlyAConfirmedHardwareFaultWithDrainingOn) {
  v1::DrainPolicy policy;
  EXPECT_FALSE(calls_for_drain(verdict_of(v1::SLOW, v1::HARDWARE), policy));
  policy.set_enabled(true);
  EXPECT_TRUE(calls_for_drain(verdict_of(v1::SLOW, v1::HARDWARE), policy));
  EXPECT_FALSE(calls_for_drain(verdict_of(v1::SLOW, v1::SHARED_RESOURCE), policy));
  EXPECT_FALSE(calls_for_drain(verdict_of(v1::COULD_NOT_TELL, v1::BLAME_UNSPECIFIED), policy));
}

TEST(MayResume, OnlyOurOwnDrainForAFaultThatAPassDisproves) {
  const auto drained_for = [](const std::string& reason) {
    return parse_nodes("n1|drained*|" + reason).at(0);
  };
  EXPECT_EQ(drain_reason(verdict_of(v1::SLOW, v1::HARDWARE)), "preheat: GPU 1 is 'odd' ");
  EXPECT_TRUE(may_resume(drained_for(drain_reason(verdict_of(v1::SLOW, v1::HARDWARE)))));
  EXPECT_FALSE(may_resume(drained_for(drain_reason(verdict_of(v1::WRONG_ANSWER, v1::HARDWARE)))));
  EXPECT_FALSE(may_resume(drained_for("NHC: see preheat: GPU 1")));
  EXPECT_FALSE(may_resume(parse_nodes("n1|down|preheat: GPU 1").at(0)));
}

TEST(RoomUnderCap, CountsOurOwnDrainsOncePerNode) {
  const auto nodes = parse_nodes(
      "a|drained|preheat: x|y\na|drained|preheat: x|y\nb|draining|fan\nc|idle|none\nd|idle|none\n");
  v1::DrainPolicy policy;
  policy.set_max_share(0.05);
  EXPECT_EQ(room_under_cap(nodes, policy), 0) << "a small cluster may still drain one";
  policy.set_max_share(0.75);
  EXPECT_EQ(room_under_cap(nodes, policy), 2);
  policy.set_max_nodes(2);
  EXPECT_EQ(room_under_cap(nodes, policy), 1);
}

TEST(CountGresGpus, ReadsSlurmsSpellings) {
  EXPECT_EQ(count_gres_gpus("gpu:a100:4(S:0,2-3),gpu:1g.5gb:2,mps:400"), 6U);
  EXPECT_EQ(count_gres_gpus("(null)"), 0U);
}

TEST(SpansNodes, GoesByTheLaunchersVariables) {
  EXPECT_TRUE(spans_nodes({{"SLURM_JOB_NUM_NODES", "2"}}));
  EXPECT_TRUE(spans_nodes({{"WORLD_SIZE", "16"}, {"LOCAL_WORLD_SIZE", "8"}}));
  EXPECT_FALSE(spans_nodes({{"OMPI_COMM_WORLD_SIZE", "8"}, {"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}}));
  EXPECT_TRUE(spans_nodes({{"SLURM_JOB_NUM_NODES", "1"}, {"SLURM_HET_SIZE", "2"}}));
  EXPECT_TRUE(spans_nodes({{"SLURM_JOB_NUM_NODES", "2"}, {"PREHEAT_MULTI_NODE", "0"}}));
}

TEST(ApplyJobEnvironment, AnotherJobsDirectoryIsDroppedEvenWithoutOurList) {
  for (const char* inherited :
       {"/run/preheat/cache/7/p/job-1/inductor", "/run/preheat/cache/7/p/inductor",
        "/tmp/preheat-job-7-1.9c/inductor"}) {
    const Environment given{{"TORCHINDUCTOR_CACHE_DIR", inherited},
                            {"JAX_COMPILATION_CACHE_DIR", inherited}};
    EXPECT_EQ(apply_job_environment({}, given).environment, Environment());
  }
  const Environment own{{"TORCHINDUCTOR_CACHE_DIR", "/scratch/cache/7/p/inductor"}};
  EXPECT_EQ(apply_job_environment({}, own).environment, own);
}

TEST(ApplyJobEnvironment, WithdrawingLeavesWhatTheUserHad) {
  v1::JobEnvironment prepared;
  prepared.set_user_directory("/run/cache/7");
  auto& tool = *prepared.add_tools();
  (*tool.mutable_directories())["PLACE"] = "/run/cache/7/p/tool";
  (*tool.mutable_settings())["LIMIT"] = "4";
  const Environment own{{"APPTAINER_BIND", "/data"}, {"MINE", "/run/cache/7/p/tool/x"}};
  const auto applied = apply_job_environment(prepared, own).environment;
  EXPECT_EQ(applied.at("PLACE"), "/run/cache/7/p/tool");
  EXPECT_EQ(apply_job_environment(prepared, applied).environment, applied);
  EXPECT_EQ(apply_job_environment({}, applied).environment, own);
}

}  // namespace
}  // namespace preheat::client
