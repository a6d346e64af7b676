#include <gtest/gtest.h>

#include "client/fleet/slurm.h"
#include "client/launch/job_variables.h"

namespace preheat::client {
namespace {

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
