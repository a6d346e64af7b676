#include "daemon/hooks/drain_log.h"

#include <gtest/gtest.h>

namespace preheat::daemon {
namespace {

class DrainHistoryTest : public testing::Test {
 protected:
  /// Each report comes a second after the last.
  void report(v1::RecordDrainRequest::Action action, const std::string& reason = "") {
    v1::RecordDrainRequest request;
    request.set_action(action);
    if (!reason.empty()) request.mutable_drain()->set_reason(reason);
    now.set_seconds(now.seconds() + 1);
    history = updated_history(history, request, now);
  }

  v1::DrainHistory history;
  google::protobuf::Timestamp now;
};

TEST_F(DrainHistoryTest, ADrainLastsUntilAHookSeesItEnd) {
  report(v1::RecordDrainRequest::CAPPED);
  EXPECT_TRUE(history.capped());
  report(v1::RecordDrainRequest::DRAINED, "first");
  report({}, "replaced");
  ASSERT_EQ(history.drains_size(), 1);
  EXPECT_FALSE(history.capped());
  EXPECT_EQ(history.drains(0).reason(), "replaced");
  EXPECT_EQ(history.drains(0).drained_at().seconds(), 2);
  EXPECT_FALSE(history.drains(0).has_ended_at());
  report(v1::RecordDrainRequest::RESUMED);
  report({});
  EXPECT_EQ(history.drains(0).ended_at().seconds(), 4);
  EXPECT_TRUE(history.drains(0).resumed());
}

TEST_F(DrainHistoryTest, ANewDrainEndsOneThatAnOperatorResumedAndOnlyTwentyAreKept) {
  for (int number = 1; number <= 25; ++number) {
    report(v1::RecordDrainRequest::DRAINED, std::to_string(number));
  }
  ASSERT_EQ(history.drains_size(), 20);
  EXPECT_EQ(history.drains(0).reason(), "25");
  EXPECT_EQ(history.drains(19).reason(), "6");
  EXPECT_TRUE(history.drains(1).has_ended_at());
  EXPECT_FALSE(history.drains(1).resumed());
}

}  // namespace
}  // namespace preheat::daemon
