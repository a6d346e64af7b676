#include "daemon/runs/node_results.h"

#include <cmath>

#include <gmock/gmock.h>

#include "common/benchmarks/node_result.h"
#include "common/error.h"

namespace preheat::daemon::runs {
namespace {

using namespace std::chrono_literals;

/// Two GPUs on each of two nodes. Those of "slow" take four times as long.
v1::BenchResult run_on_two_nodes() {
  v1::BenchResult result;
  result.mutable_request()->set_benchmark(v1::REDUCE);
  result.set_verified(true);
  result.set_ranks(4);
  result.set_throughput_bytes_per_second(100);
  result.set_peak_bytes_per_second(800);
  for (int rank = 0; rank < 4; ++rank) {
    auto& report = *result.add_rank_reports();
    report.set_host(rank < 2 ? "fast" : "slow");
    report.set_gpu_uuid("GPU-" + std::to_string(rank));
    report.set_bytes_moved(100);
    report.set_peak_bytes_per_second(200);
    report.mutable_compute_seconds()->set_median(rank < 2 ? 1 : 4);
  }
  result.add_stragglers()->set_host("slow");
  return result;
}

TEST(NodeResult, ANodeThatWaitedKeepsItsOwnRate) {
  const auto fast = node_result_of(run_on_two_nodes(), "fast").value();
  EXPECT_EQ(fast.throughput_bytes_per_second(), 200);
  EXPECT_EQ(fast.fraction_of_peak(), 0.5);
  EXPECT_EQ(fast.ranks(), 2);
  EXPECT_EQ(fast.share().nodes(), 2);
  EXPECT_EQ(fast.stragglers_size(), 0);
  const auto slow = node_result_of(run_on_two_nodes(), "slow").value();
  EXPECT_EQ(slow.throughput_bytes_per_second(), 50);
  EXPECT_EQ(slow.stragglers_size(), 1);
}

TEST(NodeResult, AWrongAnswerIsOnlyTheCulprits) {
  auto result = run_on_two_nodes();
  result.set_verified(false);
  result.add_blamed_hosts("slow");
  EXPECT_FALSE(node_result_of(result, "fast"));
  EXPECT_FALSE(node_result_of(result, "slow").value().verified());
}

TEST(NodeResult, ANodeKeepsItsOwnLinksAndOfTooManyTheSlowest) {
  auto result = run_on_two_nodes();
  result.mutable_request()->set_benchmark(v1::LINKS);
  const auto add_link = [&](const std::string& first, const std::string& second, double rate) {
    auto& link = *result.mutable_link_survey()->add_links();
    link.set_first(first);
    link.set_second(second);
    link.mutable_figures()->set_bytes_per_second(rate);
  };
  for (int other = 0; other < 5000; ++other) add_link("fast", "gpu" + std::to_string(other), 100);
  add_link("fast", "slow", 1);
  EXPECT_EQ(node_result_of(result, "slow").value().link_survey().links_size(), 1);
  const auto fast = node_result_of(result, "fast").value();
  EXPECT_EQ(fast.link_survey().measured_links(), 5001);
  EXPECT_EQ(fast.link_survey().links(0).second(), "slow");
  EXPECT_NO_THROW(validate_node_result(fast));
}

TEST(ValidateNodeResult, RefusesWhatNoBenchmarkGives) {
  using Spoil = std::function<void(v1::BenchResult&)>;
  EXPECT_NO_THROW(validate_node_result(run_on_two_nodes()));
  const std::vector<Spoil> spoilers{
      [](auto& result) { result.set_throughput_bytes_per_second(NAN); },
      [](auto& result) {
        result.mutable_rank_reports(3)->mutable_compute_seconds()->set_median(-1);
      },
      [](auto& result) { result.mutable_rank_reports(1)->set_device("\x1b[2J"); },
      [](auto& result) { result.add_blamed_hosts(std::string(2000, 'x')); },
      [](auto& result) { result.mutable_request()->set_backend(static_cast<v1::Backend>(77)); },
      [](auto& result) { result.set_verified(false); },
      [](auto& result) { result.set_ranks(0); },
      [](auto& result) {
        for (int count = 0; count < 40'000; ++count) result.add_startup();
      }};
  for (const auto& spoil : spoilers) {
    auto result = run_on_two_nodes();
    spoil(result);
    EXPECT_THROW(validate_node_result(result), Error);
  }
}

TEST(UserResultLimits, OneUserCannotSpendAnothersAndItComesBack) {
  UserResultLimits limits;
  const Clock::time_point start;
  for (int count = 0; count < UserResultLimits::per_user; ++count) limits.admit(1, start);
  EXPECT_THROW(limits.admit(1, start + 59s), Error);
  EXPECT_NO_THROW(limits.admit(2, start + 59s));
  EXPECT_NO_THROW(limits.admit(1, start + 60s));
}

TEST(UserResultLimits, ManyUsersTogetherHaveALimit) {
  UserResultLimits limits;
  for (uid_t uid = 0; uid < uid_t{UserResultLimits::all_users}; ++uid) limits.admit(uid, {});
  const Clock::time_point start;
  for (int count = 0; count < UserResultLimits::per_user; ++count) {
    EXPECT_THROW(limits.admit(1000, start + 59s), Error);
  }
  EXPECT_NO_THROW(limits.admit(1000, start + 60s));  // The refusals did not count against the user.
}

}  // namespace
}  // namespace preheat::daemon::runs
