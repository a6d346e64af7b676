#include "client/accept/acceptance_page.h"
#include "client/accept/acceptance_text.h"
#include "tests/unit/accept/samples.h"

namespace preheat::client {
namespace {

Acceptance mixed_result() {
  Batch batch;
  batch.add_healthy(6);
  batch.add({1, 0.8});
  for (const int index : {0, 1}) {
    skip_unless_schedulable(batch.records[index], {.state = "idle+drain"}, false);
  }
  batch.records.emplace_back("n8").skip_from(Acceptance::DEEP_CHECK, "<b>gone</b>", "find it");
  return batch.finish();
}

TEST(AcceptanceText, PutsTheRejectedFirstAndSaysHowToRunWhatWasSkipped) {
  const auto text = render_acceptance(mixed_result());
  EXPECT_THAT(text, testing::StartsWith("n7\n  rejected\n    GPU 1 is slow"));
  EXPECT_THAT(text, HasSubstr("n[1-2] (2 nodes)\n  incomplete\n    skipped the links and the "
                              "all-reduce: its state in Slurm is idle+drain\n      to run that: "));
  EXPECT_THAT(text, HasSubstr("skipped all parts: <b>gone</b>"));
  EXPECT_THAT(text, HasSubstr("n[3-6] (4 nodes)\n  accepted, against the other nodes\n"
                              "4 accepted, 1 rejected, 3 incomplete"));
  EXPECT_THAT(text, testing::EndsWith("preheat accept -w 'n[1-2,8]' --reference 'n[3-4]'\n"));
}

TEST(AcceptancePage, HasEachSerialNumberAndTheFloorsAndKeepsTextAsText) {
  const auto result = mixed_result();
  const auto page = render_acceptance_page(result);
  for (const auto& node : result.nodes()) {
    for (const auto& gpu : node.gpus()) EXPECT_THAT(page, HasSubstr(gpu.serial()));
  }
  EXPECT_THAT(page, HasSubstr("<td class=low>2.40 TB/s</td><td>2.70 TB/s</td><td>3.00 TB/s</td>"));
  EXPECT_THAT(page, HasSubstr("<b>14.0 GB/s</b>"));
  EXPECT_THAT(page, Not(HasSubstr("<b>gone")));
}

}  // namespace
}  // namespace preheat::client
