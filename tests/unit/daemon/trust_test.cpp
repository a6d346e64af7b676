#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <latch>
#include <numeric>
#include <thread>

#include <gtest/gtest.h>

#include "common/error.h"
#include "daemon/base/rate_limit.h"
#include "daemon/cache/sanitize.h"
#include "daemon/config/tool_table.h"
#include "daemon/rpc/account_lookups.h"
#include "daemon/rpc/caller.h"

namespace preheat::daemon::rpc {
namespace {

TEST(CredentialsOfSocket, OnlyAConnectedUnixSocketHasAny) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  const Descriptor internet(socket(AF_INET, SOCK_STREAM, 0));
  EXPECT_EQ(credentials_of_socket(ours.get())->uid, geteuid());
  EXPECT_EQ(credentials_of_socket(ours.get())->pid, getpid());
  EXPECT_FALSE(credentials_of_socket(internet.get()));
  EXPECT_FALSE(credentials_of_socket(-1));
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

/// Nothing when the look-up succeeds.
std::optional<Fault> lookup_fault(AccountLookups& lookups, uid_t uid) {
  try {
    std::ignore = lookups.find(std::to_string(uid));
    return std::nullopt;
  } catch (const Error& error) {
    return error.fault();
  }
}

TEST(AccountLookups, ResultsAndFailuresAreKeptBriefly) {
  auto now = Clock::now();
  gid_t count = 0;
  AccountLookups lookups(
      [&](const std::string& user) {
        ++count;
        if (user == "2") throw std::runtime_error("timed out");
        return Credentials{.gid = count};
      },
      [&] { return now; });
  EXPECT_EQ(lookups.find("alice")->gid, 1U);
  EXPECT_EQ(lookups.find("alice")->gid, 1U);
  EXPECT_EQ(lookup_fault(lookups, 2), Fault::unavailable);
  now += AccountLookups::success_lifetime;
  EXPECT_EQ(lookup_fault(lookups, 2), Fault::unavailable);
  EXPECT_EQ(lookups.find("alice")->gid, 3U);
  now += AccountLookups::failure_lifetime;
  EXPECT_EQ(lookup_fault(lookups, 2), Fault::unavailable);
  EXPECT_EQ(count, 4U);
}

/// Floods a directory that hangs for every user but root, until `excess` calls have been refused.
/// Returns how many look-ups were started.
int flood_lookups(const std::vector<uid_t>& callers, int excess,
                  const std::function<void(AccountLookups&)>& meanwhile) {
  std::latch recovered(1);
  std::latch refused(excess);
  std::atomic<int> started = 0;
  std::atomic<std::size_t> served = 0;
  AccountLookups lookups([&](const std::string& user) {
    if (user != "0") {
      ++started;
      recovered.wait();
    }
    return AccountLookups::Account();
  });
  std::vector<std::jthread> calls;
  calls.reserve(callers.size());
  for (const auto uid : callers) {
    calls.emplace_back([&, uid] {
      const auto fault = lookup_fault(lookups, uid);
      if (!fault) ++served;
      if (fault == Fault::busy) refused.count_down();
    });
  }
  refused.wait();
  meanwhile(lookups);
  recovered.count_down();
  calls.clear();
  EXPECT_EQ(served, callers.size() - excess);
  return started;
}

TEST(AccountLookups, OneUsersFloodSharesALookupAndStallsNobodyElse) {
  const std::vector<uid_t> callers(AccountLookups::max_waiting_calls_per_user + 5, 1);
  const auto other_user = [](AccountLookups& lookups) { EXPECT_FALSE(lookup_fault(lookups, 0)); };
  EXPECT_EQ(flood_lookups(callers, 5, other_user), 1);
}

TEST(AccountLookups, FloodFromManyUsersStartsABoundedNumber) {
  std::vector<uid_t> callers(AccountLookups::max_waiting_calls + 5);
  std::iota(callers.begin(), callers.end(), 1);
  EXPECT_EQ(flood_lookups(callers, 5, [](AccountLookups&) {}), AccountLookups::max_waiting_calls);
}

TEST(Sanitize, ACacheAgentCannotMakeUpLabels) {
  internal::AgentReply reply;
  (*reply.mutable_activity()->mutable_hits())["pocl"] = 1;
  (*reply.mutable_activity()->mutable_hits())["job-4711"] = 1;
  reply.mutable_activity()->add_transfers()->set_operation("anything");
  reply.mutable_usage()->add_tools()->set_tool("other");
  reply.mutable_usage()->set_store_problem("a\nforged line");
  cache::sanitize(reply, built_in_tools());
  EXPECT_EQ(reply.activity().hits().size(), 1U);
  EXPECT_TRUE(reply.activity().transfers().empty());
  EXPECT_TRUE(reply.usage().tools().empty());
  EXPECT_EQ(reply.usage().store_problem(), "a forged line");
}

}  // namespace
}  // namespace preheat::daemon::rpc
