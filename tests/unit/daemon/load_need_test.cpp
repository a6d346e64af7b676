#include <gtest/gtest.h>

#include "daemon/hooks/load_test.h"

namespace preheat::daemon {
namespace {

TEST(LoadNeed, OnlyWhereSlownessIsAllThatIsLeftAndAQuickCheckNoLongerSeesIt) {
  google::protobuf::Timestamp began_at;
  began_at.set_seconds(100);
  v1::Verdict verdict;
  auto& gpu = *verdict.add_findings();
  gpu.set_outcome(v1::PASS);
  EXPECT_EQ(load_need(verdict, began_at, false), LoadNeed::none);
  EXPECT_EQ(load_need(verdict, began_at, true), LoadNeed::to_resume);
  gpu.set_outcome(v1::BUSY);
  EXPECT_EQ(load_need(verdict, began_at, true), LoadNeed::none);

  gpu.set_outcome(v1::SLOW);
  gpu.set_blame(v1::HARDWARE);
  gpu.add_faults()->set_cause(v1::Fault::GPU_SLOW);
  gpu.mutable_found_at()->set_seconds(101);
  EXPECT_EQ(load_need(verdict, began_at, true), LoadNeed::none);
  gpu.mutable_found_at()->set_seconds(50);
  EXPECT_EQ(load_need(verdict, began_at, true), LoadNeed::to_resume);
  EXPECT_EQ(load_need(verdict, began_at, false), LoadNeed::to_clear_fault);

  gpu.add_faults()->set_cause(v1::Fault::GPU_MEMORY);
  EXPECT_EQ(load_need(verdict, began_at, true), LoadNeed::none);
}

}  // namespace
}  // namespace preheat::daemon
