#include <cmath>

#include <gmock/gmock.h>

#include "common/benchmarks/share.h"
#include "common/error.h"
#include "daemon/runs/node_results.h"

namespace preheat::daemon {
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

TEST(ShareOf, ANodeThatWaitedKeepsItsOwnRate) {
  const auto fast = share_of(run_on_two_nodes(), "fast").value();
  EXPECT_EQ(fast.throughput_bytes_per_second(), 200);
  EXPECT_EQ(fast.fraction_of_peak(), 0.5);
  EXPECT_EQ(fast.ranks(), 2);
  EXPECT_EQ(fast.share().nodes(), 2);
  EXPECT_EQ(fast.stragglers_size(), 0);
  const auto slow = share_of(run_on_two_nodes(), "slow").value();
  EXPECT_EQ(slow.throughput_bytes_per_second(), 50);
  EXPECT_EQ(slow.stragglers_size(), 1);
}

TEST(ShareOf, AWrongAnswerIsOnlyTheCulprits) {
  auto result = run_on_two_nodes();
  result.set_verified(false);
  result.add_blamed_hosts("slow");
  EXPECT_FALSE(share_of(result, "fast"));
  EXPECT_FALSE(share_of(result, "slow").value().verified());
}

TEST(ShareOf, ANodeKeepsItsOwnLinksAndOfTooManyTheSlowest) {
  auto result = run_on_two_nodes();
  const auto add_link = [&](const std::string& first, const std::string& second, double rate) {
    auto& link = *result.mutable_link_survey()->add_links();
    link.set_first(first);
    link.set_second(second);
    link.mutable_figures()->set_bytes_per_second(rate);
  };
  for (int other = 0; other < 5000; ++other) add_link("fast", "gpu" + std::to_string(other), 100);
  add_link("fast", "slow", 1);
  EXPECT_EQ(share_of(result, "slow").value().link_survey().links_size(), 1);
  const auto fast = share_of(result, "fast").value();
  EXPECT_EQ(fast.link_survey().measured_links(), 5001);
  EXPECT_EQ(fast.link_survey().links(0).second(), "slow");
  EXPECT_NO_THROW(validate_share(fast));
}

TEST(ValidateShare, RefusesWhatNoBenchmarkGives) {
  using Spoil = std::function<void(v1::BenchResult&)>;
  EXPECT_NO_THROW(validate_share(run_on_two_nodes()));
  const std::vector<Spoil> spoilers{
      [](auto& share) { share.set_throughput_bytes_per_second(NAN); },
      [](auto& share) { share.mutable_rank_reports(3)->mutable_compute_seconds()->set_median(-1); },
      [](auto& share) { share.mutable_rank_reports(1)->set_device("\x1b[2J"); },
      [](auto& share) { share.add_blamed_hosts(std::string(2000, 'x')); },
      [](auto& share) { share.mutable_request()->set_backend(static_cast<v1::Backend>(77)); },
      [](auto& share) { share.set_verified(false); },
      [](auto& share) { share.set_ranks(0); },
      [](auto& share) {
        for (int count = 0; count < 40'000; ++count) share.add_startup();
      }};
  for (const auto& spoil : spoilers) {
    auto share = run_on_two_nodes();
    spoil(share);
    EXPECT_THROW(validate_share(share), Error);
  }
}

TEST(ShareBudget, OneUserCannotSpendAnothersAndItComesBack) {
  ShareBudget budget;
  const Clock::time_point start;
  for (std::size_t count = 0; count < ShareBudget::per_user; ++count) budget.spend(1, start);
  EXPECT_THROW(budget.spend(1, start + 59s), Error);
  EXPECT_NO_THROW(budget.spend(2, start + 59s));
  EXPECT_NO_THROW(budget.spend(1, start + 60s));
}

TEST(ShareBudget, ManyUsersTogetherHaveALimit) {
  ShareBudget budget;
  for (uid_t uid = 0; uid < ShareBudget::in_all; ++uid) budget.spend(uid, {});
  EXPECT_THROW(budget.spend(1000, {}), Error);
}

}  // namespace
}  // namespace preheat::daemon
