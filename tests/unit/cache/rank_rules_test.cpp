#include <gmock/gmock.h>

#include "daemon/cache/model/eviction_plan.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/model/layout.h"
#include "daemon/cache/model/tool_rules.h"
#include "daemon/cache/user_problems.h"
#include "daemon/config/tool_table.h"

namespace preheat::daemon::cache {
namespace {

const std::string usual_settings = "inductor_config[reorder_for_compute_comm_overlap]: False\n";

const ToolRules& inductor() {
  static const auto tools = built_in_tools();
  static const ToolRules rules(*std::ranges::find(tools, "inductor", &internal::Tool::name));
  return rules;
}

std::string reason_for(const std::string& path, const std::vector<std::string>& pieces) {
  RankRules::Findings findings;
  for (const auto& piece : pieces) inductor().rank_rules()->search(piece, findings);
  return inductor().rank_rules()->reason(path, findings);
}

TEST(RankRules, NameWhatBindsAGraphToItsRank) {
  const std::map<std::string, std::string> cases{
      {"torch.ops.aten.add.Tensor", ""},
      {"empty_strided_p2p = torch._C._distributed_c10d._SymmetricMemory.empty_strided_p2p\n", ""},
      {"torch.ops._c10d_functional.all_reduce_.default(", "collective"},
      {"torch.distributed.tensor._dtensor_spec", "dtensor"},
      {"buf0 = empty_strided_p2p((8, ),", "symmetric_memory"},
      {"inductor_config[distributed_max_autotune_gemm]: True", "distributed_compile"},
      {"inductor_config[distributed_max_autotune_gemm]: False", ""}};
  for (const auto& [text, reason] : cases) {
    EXPECT_EQ(reason_for("fxgraph/ab/key/sum", {text, usual_settings}), reason) << text;
  }
}

TEST(RankRules, AGraphOfAnUnknownFormIsBoundAndAnotherFileIsNot) {
  EXPECT_EQ(reason_for("aotautograd/key/sum", {"compressed"}), "unrecognized");
  EXPECT_EQ(reason_for("cache/timings", {"{}"}), "");
  EXPECT_EQ(reason_for("cache/timings", {"ops._c10d_functional.all_gather"}), "collective");
}

TEST(ViewPaths, AreFoundOnlyBelowThePlatform) {
  EXPECT_THAT(find_view_paths("/c/p/job-7/view/inductor/a /c/p/job-run-1f/view/x /c/q/job-7/view/ "
                              "/c/p/job-7/viewer /c/p/job-7/notes /c/p/job-a b/view/",
                              "p"),
              testing::ElementsAre("job-7/view", "job-run-1f/view"));
}

TEST(EvictionUnderJobs, SparesWhatWasOpenedLatelyAndWhatIsBound) {
  Ledger ledger;
  for (const std::string key : {"old", "older", "opened", "bound", "unscreened"}) {
    const EntryShape shape{
        .tool = &inductor(), .content_files = 1, .signature = 1, .screening = 1, .inodes = 1};
    ledger.note_shape(key, shape, false, key == "old" ? 2 : 1);
    if (key != "unscreened") ledger.note_screened(key, key == "bound" ? "collective" : "");
  }
  ledger.begin_job("long");
  ledger.note_read("opened", 10);
  EXPECT_THAT(eviction_order_under_jobs(ledger, 10), testing::ElementsAre("older", "old"));
}

TEST(UserProblems, NameTheLimitThatWasPassedOnlyWhileItKeepsJobsOut) {
  v1::CacheUsage usage;
  *usage.mutable_used() = footprint(1, 12);
  EXPECT_THAT(user_problems(usage, footprint(5, 10), /*has_jobs=*/false), testing::IsEmpty());
  EXPECT_THAT(user_problems(usage, footprint(5, 10), /*has_jobs=*/true),
              testing::ElementsAre(testing::HasSubstr("12 files, over the limit of 10 files")));
}

}  // namespace
}  // namespace preheat::daemon::cache
