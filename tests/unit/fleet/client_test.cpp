#include <gmock/gmock.h>

#include "client/fleet/folding.h"
#include "client/fleet/job_list.h"
#include "client/fleet/multi_node_launch.h"
#include "client/report/history_digest.h"

namespace preheat::client {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;

TEST(RenderFolded, TheGravestComeFirstAndThenTheRarest) {
  EXPECT_EQ(render_folded({{"n1", "usual"},
                           {"n2", "usual"},
                           {"n3", "odd"},
                           {"n4", "bad", 1},
                           {"n5", "bad", 1},
                           {"n6", "bad", 1}}),
            "n[4-6] (3 nodes)\n  bad\nn3\n  odd\nn[1-2] (2 nodes)\n  usual\n");
}

TEST(RenderFleetHistory, NamesTheOutlierAndIgnoresUsersAndOlderResults) {
  Responses<v1::ListHistoryResponse> answers;
  for (const double rate : {100e9, 50e9, 101e9, 99e9}) {
    v1::ListHistoryResponse history;
    for (const double each : {1.0, rate, 2.0}) {
      auto& result = *history.add_results();
      result.set_verified(true);
      result.set_throughput_bytes_per_second(each);
      result.mutable_share()->set_by_user(each == 1);
    }
    answers.responded.push_back({"n" + std::to_string(answers.responded.size() + 1), history});
  }
  EXPECT_THAT(render_fleet_history(answers),
              ContainsRegex("NODES\n  50.0 GB/s +50% .* n2\n  99.0 GB/s to 101 GB/s +99% to 101% "
                            ".* n.1,3-4. .3 nodes.\n$"));
}

const SlurmNodes& two_nodes() {
  static const auto nodes = parse_slurm_nodes(
      "GPU1|10.0.0.1|gpu:h100:4(S:0,1),gpu:l4:2,shard:8\nGPU2|b|gpu:8\ncpu1|c|(null)\n");
  return nodes;
}

TEST(Slurm, ReadsNodesAndJobs) {
  EXPECT_EQ(two_nodes().at("gpu1").gpus, 6);
  EXPECT_EQ(two_nodes().at("gpu1").address, "10.0.0.1");
  EXPECT_EQ(two_nodes().at("cpu1").gpus, 0);
  const auto jobs = parse_slurm_jobs("12|n[1-2]\n13|\n14|None assigned\n");
  ASSERT_EQ(jobs.size(), 3);
  EXPECT_THAT(jobs[0].nodes, ElementsAre("n1", "n2"));
  EXPECT_TRUE(jobs[1].nodes.empty() && jobs[2].nodes.empty());
  for (const auto* id : {"12", "12_3", "12+1"}) EXPECT_TRUE(is_slurm_job_id(id));
  for (const auto* id : {"", "run-1", "12_", "-12", "12,13"}) EXPECT_FALSE(is_slurm_job_id(id));
}

TEST(SlurmJobs, OnlyAnArraysTaskHasAnIndex) {
  const auto jobs = parse_slurm_jobs("13|n1|12_4\n14||12_5\n12||12_[6-9]\n15|n2|15\n16|n3|15+1\n");
  EXPECT_THAT(jobs, ElementsAre(FieldsAre("13", ElementsAre("n1"), "12_4"),
                                FieldsAre("14", IsEmpty(), "12_5"), FieldsAre("12", IsEmpty(), ""),
                                FieldsAre("15", ElementsAre("n2"), ""),
                                FieldsAre("16", ElementsAre("n3"), "")));
}

TEST(MultiNodeLaunch, GivesGpusToLinksBetweenThemAndPassesNcclsSettingsOn) {
  v1::BenchRequest request;
  request.set_benchmark(v1::LINKS);
  request.set_between_gpus(true);
  const MultiNodePlan plan{.hosts = {"gpu1", "gpu2"}};
  const Environment environment{{"NCCL_IB_HCA", "mlx5"}, {"EDITOR", "vi"}, {"SLURM_JOB_ID", "7"}};
  const auto srun = srun_launch(request, plan, two_nodes(), environment);
  EXPECT_THAT(srun.arguments, IsSupersetOf({"--ntasks=12", "--gres=gpu:6"}));
  EXPECT_TRUE(srun.environment.contains("NCCL_IB_HCA"));
  EXPECT_THAT(mpirun_launch(request, plan, environment).arguments,
              AllOf(Contains("NCCL_IB_HCA"), Not(Contains("EDITOR"))));
}

TEST(SrunLaunch, TakesAnAllocationOfItsOwnWithARankForEachGpu) {
  v1::BenchRequest request;
  request.set_benchmark(v1::REDUCE);
  const auto launch = srun_launch(request, {.hosts = {"gpu1", "gpu2"}}, two_nodes(),
                                  {{"SLURM_JOB_ID", "7"},
                                   {"SLURM_NTASKS", "1"},
                                   {"CUDA_VISIBLE_DEVICES", "0"},
                                   {"SLURM_CONF", "/c"}});
  EXPECT_THAT(launch.arguments,
              IsSupersetOf({"--nodelist=GPU[1-2]", "--ntasks=12", "--gres=gpu:6", "--exclusive"}));
  EXPECT_EQ(launch.environment, (Environment{{"SLURM_CONF", "/c"}, {"SLURM_PMIX_FENCE", "ring"}}));

  request.set_benchmark(v1::LINKS);
  EXPECT_THAT(srun_launch(request, {.hosts = {"gpu1", "gpu2"}}, two_nodes(), {}).arguments,
              AllOf(Contains("--ntasks=2"), Not(Contains(HasSubstr("gres")))));
}

TEST(JobList, AJobOnSeveralNodesSavesTheLeastTimeAndAllTheGpuTime) {
  JobCollector collector;
  for (const auto& [node, seconds] : {std::pair{"n2", 30.0}, {"n1", 20.0}, {"n3", 0.0}}) {
    v1::ListJobsResponse response;
    auto& job = *response.add_jobs();
    job.set_id("7");
    if (seconds > 0) {
      job.mutable_estimated_saving()->set_seconds(seconds);
      job.mutable_estimated_saving()->set_gpu_seconds(8 * seconds);
    }
    response.set_truncated(seconds == 0);
    collector.add(node, response);
  }
  const auto list = collector.list({});
  ASSERT_EQ(list.jobs_size(), 1);
  EXPECT_EQ(list.total().estimated_saving().seconds(), 20);
  EXPECT_EQ(list.total().estimated_saving().gpu_seconds(), 400);
  ASSERT_EQ(list.truncated_nodes_size(), 1);
  EXPECT_EQ(list.truncated_nodes(0), "n3");
}

}  // namespace
}  // namespace preheat::client
