#include <sys/socket.h>
#include <unistd.h>

#include <gtest/gtest.h>

#include "daemon/base/rate_limit.h"
#include "daemon/cache/sanitize.h"
#include "daemon/config/tool_table.h"
#include "daemon/rpc/caller.h"

namespace preheat::daemon {
namespace {

TEST(CredentialsOfPeer, OnlyAConnectedUnixSocketHasAny) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  const Descriptor internet(socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_EQ(credentials_of_peer("fd:" + std::to_string(ours.get()))->uid, geteuid());
  for (const std::string peer : {"unix:", "ipv4:127.0.0.1:5", "fd:", "fd:-1", "fd:3x"}) {
    EXPECT_FALSE(credentials_of_peer(peer)) << peer;
  }
  EXPECT_FALSE(credentials_of_peer("fd:" + std::to_string(internet.get())));
}

TEST(RateLimit, ABurstThenARateForEachUser) {
  RateLimit limit({.burst = 5, .per_second = 2});
  const auto allowed = [&, start = Clock::now()](uid_t uid, Clock::duration later) {
    int count = 0;
    for (int tries = 0; tries < 100; ++tries) count += limit.allows(uid, start + later) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(allowed(1, 0s), 5);
  EXPECT_EQ(allowed(2, 0s), 5);
  EXPECT_EQ(allowed(1, 1s), 2);
  EXPECT_EQ(allowed(1, 1h), 5);
}

TEST(Sanitize, AKeeperCannotMakeUpLabels) {
  internal::AgentReply reply;
  (*reply.mutable_activity()->mutable_hits())["pocl"] = 1;
  (*reply.mutable_activity()->mutable_hits())["job-4711"] = 1;
  reply.mutable_activity()->add_transfers()->set_operation("anything");
  reply.mutable_usage()->add_tools()->set_tool("other");
  reply.mutable_usage()->set_store_problem("a\nforged line");
  sanitize(reply, built_in_tools());
  EXPECT_EQ(reply.activity().hits().size(), 1U);
  EXPECT_TRUE(reply.activity().transfers().empty());
  EXPECT_TRUE(reply.usage().tools().empty());
  EXPECT_EQ(reply.usage().store_problem(), "a forged line");
}

}  // namespace
}  // namespace preheat::daemon
