/// The decisions around a run: who gets which rows and cores, what fits, and what is reported.

#include <unistd.h>

#include <cstdlib>

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "common/benchmarks/request.h"
#include "common/benchmarks/stragglers.h"
#include "common/benchmarks/summary.h"
#include "common/error.h"
#include "common/file.h"
#include "common/scratch_directory.h"
#include "common/units.h"
#include "kernels/backend/host_limits.h"
#include "kernels/cpu/cores.h"
#include "kernels/program/known_gpus.h"
#include "kernels/run/capacity.h"
#include "kernels/run/limit.h"
#include "kernels/run/spill.h"
#include "kernels/run/spread.h"
#include "kernels/run/tuning.h"
#include "kernels/stencil/decomposition.h"
#include "kernels/stencil/variant.h"

namespace preheat::kernels {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

template <typename Number>
Number any_below(Number end) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Number>(0, end));
}

TEST(Decomposition, BlocksCoverTheGridAndRoutesPairUp) {
  EXPECT_TRUE(rc::check([] {
    const int axes = 2 + any_below(2);
    const stencil::StencilProblem problem{
        {1 + any_below(200), 1 + any_below(40), axes == 3 ? 1 + any_below(9) : 1}, axes};
    const int ranks = 1 + any_below(12);
    const int sweeps = 1 + any_below(12);
    const auto rank_grid = stencil::arrange_ranks(problem, ranks);
    RC_ASSERT(stencil::Box{.end = rank_grid}.cells() == ranks);
    std::int64_t cells = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const auto block = stencil::block_of(problem, rank_grid, rank);
      const auto [interior, rim] = stencil::overlap_of(problem, block, sweeps, 4);
      cells += interior.cells();
      for (const auto& side : rim) cells += side.cells();
      for (const auto& route : stencil::routes_of(problem, rank_grid, rank, sweeps)) {
        const auto others = stencil::routes_of(problem, rank_grid, route.neighbour, sweeps);
        const auto back = std::ranges::find(others, rank, &stencil::Route::neighbour);
        RC_ASSERT(back != others.end() && back->sent == route.received);
        RC_ASSERT(interior.empty() || interior.grown(sweeps, axes).within(route.received).empty());
      }
    }
    RC_ASSERT(cells == problem.grid().cells());
  }));
}

TEST(Decomposition, RanksAreArrangedToExchangeLeast) {
  EXPECT_EQ(stencil::arrange_ranks({{4096, 4096, 1}}, 2), (stencil::Extent{1, 2, 1}));
  EXPECT_EQ(stencil::arrange_ranks({{4096, 4096, 1}}, 16), (stencil::Extent{4, 4, 1}));
  EXPECT_EQ(stencil::arrange_ranks({{4096, 3, 1}}, 5), (stencil::Extent{5, 1, 1}));
  EXPECT_EQ(stencil::arrange_ranks({{768, 768, 768}, 3}, 8), (stencil::Extent{2, 2, 2}));
}

TEST(Decomposition, RowsAreAlignedAndLeaveRoomForTheHalo) {
  EXPECT_EQ(stencil::Layout({.end = {30, 1, 1}}, 2, 1, 4).layer_bytes(), 128);
  EXPECT_EQ(stencil::Layout({.end = {31, 1, 1}}, 2, 1, 4).layer_bytes(), 256);
  EXPECT_EQ(stencil::Layout({.end = {14, 5, 1}}, 2, 1, 8).bytes(5), 128 * (1 + 7));
}

TEST(Schedule, ShallowerPassesTakeWhatIsLeftAndTheNormEndsOnASingleSweep) {
  EXPECT_THAT(stencil::schedule_of(103, 12, false),
              ElementsAre(stencil::Passes{12, 8}, stencil::Passes{4, 1}, stencil::Passes{2, 1},
                          stencil::Passes{1, 1}));
  EXPECT_THAT(stencil::schedule_of(8, 4, true),
              ElementsAre(stencil::Passes{4, 1}, stencil::Passes{2, 1}, stencil::Passes{1, 2}));
}

TEST(Spill, KeepsMostOfTheAllowanceResidentAndNeverExceedsIt) {
  EXPECT_TRUE(rc::check([] {
    const run::Buffers buffers{1 + any_below(1UL << 20), 128, any_below(1000UL),
                               1 + any_below(2UL)};
    const run::Allowance allowance{100'000 + any_below(1UL << 28), true};
    const auto plan = run::plan_spill(buffers, allowance);
    RC_ASSERT(plan.resident_units + plan.spilled_units == buffers.units);
    RC_ASSERT(plan.need.device_bytes <= allowance.device_bytes);
    if (plan.spilled_units == 0) return;
    RC_ASSERT(buffers.bytes_of(plan.resident_units) * buffers.count >
              allowance.device_bytes * 2 / 3);
    RC_ASSERT(plan.chunk(0).count <= plan.chunk_units);
  }));
}

TEST(Spill, AChunkIsSeveralTimesItsHalo) {
  constexpr std::uint64_t plane_bytes = 16 << 20;
  const run::Buffers grid{4096, plane_bytes, 8 * plane_bytes, 2};
  EXPECT_EQ(run::plan_spill(grid, {std::uint64_t{64} << 30, true}).chunk_units, 32);
}

TEST(Limit, TheHighestFloorIsTheBound) {
  const auto limit = run::limit_of({.memory = Seconds(2), .network = Seconds(3)}, Seconds(4));
  EXPECT_EQ(limit.bound(), v1::Limit::NETWORK);
  EXPECT_EQ(limit.fraction_of_ceiling(), 0.75);
  EXPECT_EQ(run::limit_of({.compute = Seconds(2), .overhead = Seconds(1)}, Seconds(4)).bound(),
            v1::Limit::COMPUTE);
}

TEST(Tuning, MeasuresOnceForEachSituationAndAgainAfterDamage) {
  const ScratchDirectory scratch(fmt::format("{}tuning-test-{}", testing::TempDir(), getpid()));
  const auto directory = scratch.path() / "new";
  const std::vector<std::string> choices{"slow", "fast", "middling"};
  const auto measurements_for = [&](const fs::path& place, const std::string& situation) {
    int count = 0;
    const auto measure = [&](std::size_t index) { return ++count, Seconds(index == 1 ? 1 : 2); };
    EXPECT_EQ(run::choose_fastest(place, situation, choices, measure), 1);
    return count;
  };
  EXPECT_EQ(measurements_for(directory, "driver 1"), 3);
  EXPECT_EQ(measurements_for(directory, "driver 2"), 3);
  EXPECT_EQ(measurements_for(directory, "driver 1"), 0);
  ASSERT_THAT(names_in(directory), ElementsAre("tuning-v1.tsv"));
  for (const char* damage : {"", "driver 1\tfa", "\xff\t\t\ndriver 1"}) {
    replace_file(directory / "tuning-v1.tsv", damage, 0600, Durability::process_crash);
    EXPECT_EQ(measurements_for(directory, "driver 1"), 3);
    EXPECT_EQ(measurements_for(directory, "driver 1"), 0);
  }
  EXPECT_EQ(measurements_for("/dev/null/unwritable", "driver 1"), 3);
}

std::string refusal(const std::vector<run::RankNeed>& ranks, const run::FreeMemory& free) {
  try {
    run::require_room(ranks, ranks[0].gpu_uuid, free);
    return "";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::bad_input);
    return error.what();
  }
}

TEST(Capacity, OnlyRanksOnTheSameGpuAddUp) {
  const run::MemoryNeed need{.device_bytes = 40 * gibibyte};
  const run::FreeMemory free{64 * gibibyte, gibibyte};
  EXPECT_EQ(refusal({{"GPU-a", need}, {"GPU-b", need}}, free), "");
  EXPECT_EQ(refusal({{"GPU-a", need}, {"GPU-b", need}, {"GPU-a", need}}, free),
            "the problem does not fit: 2 ranks together need 80.0 GiB of memory on GPU-a, and "
            "63.0 GiB is available; --fallback host streams the rest from the host's memory");
}

TEST(Capacity, StagingAndCpuRanksShareTheHost) {
  const run::FreeMemory free{64 * gibibyte, 3 * gibibyte};
  EXPECT_THAT(refusal({{"GPU-a", {1, 2 * gibibyte}}, {"GPU-b", {1, 2 * gibibyte}}}, free),
              HasSubstr("4.00 GiB of host memory"));
  EXPECT_THAT(refusal({{"", {1ULL << 63}}, {"", {1ULL << 63}}}, free),
              HasSubstr("more than 16.0 EiB of host memory"));
}

const std::vector<cpu::Core> five_cores{{0, 5}, {1, 6}, {2, 7}, {3, 8}, {4, 9}};

TEST(PlanThreads, RanksGetEqualAndSeparateCores) {
  EXPECT_THAT(cpu::plan_threads(five_cores, {.position = 0, .ranks = 2}).cores,
              ElementsAre(cpu::Core{0, 5}, cpu::Core{1, 6}));
  EXPECT_THAT(cpu::plan_threads(five_cores, {.position = 1, .ranks = 2}).cores,
              ElementsAre(cpu::Core{2, 7}, cpu::Core{3, 8}));
}

TEST(PlanThreads, ThreadsThatDoNotMatchTheShareAreNotBound) {
  for (const auto& [claim, threads] : {std::pair{cpu::CoreClaim{.position = 6, .ranks = 7}, 1},
                                       {cpu::CoreClaim{.requested_threads = 9}, 9},
                                       {cpu::CoreClaim{.quota = 2}, 2},
                                       {cpu::CoreClaim{.quota = 0}, 1}}) {
    EXPECT_EQ(cpu::plan_threads(five_cores, claim).threads, threads);
    EXPECT_THAT(cpu::plan_threads(five_cores, claim).cores, IsEmpty());
  }
}

TEST(PlanThreads, RanksShareCoresWhenTheirThreadsOutnumberThem) {
  const auto shares = [](cpu::CoreClaim claim) {
    return cpu::plan_threads(five_cores, claim).shares_cores;
  };
  EXPECT_FALSE(shares({.ranks = 5}) || shares({.requested_threads = 9}));
  EXPECT_TRUE(shares({.ranks = 6}) && shares({.ranks = 2, .requested_threads = 3}) &&
              shares({.ranks = 2, .quota = 0}));
}

class HostLimits : public testing::Test {
 protected:
  void SetUp() override {
    auto pattern = testing::TempDir() + "limits-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    root_ = pattern;
    write("proc/meminfo", "MemTotal:  9000 kB\nMemAvailable:  8000 kB\n");
  }
  void TearDown() override { fs::remove_all(root_); }

  void write(const fs::path& file, std::string_view text) {
    fs::create_directories((root_ / file).parent_path());
    replace_file(root_ / file, text, 0600, Durability::process_crash);
  }
  [[nodiscard]] const fs::path& root() const { return root_; }

 private:
  fs::path root_;
};

TEST_F(HostLimits, ComputeCardsOnTheBusAreKnownWithoutTheirDriver) {
  EXPECT_EQ(program::known_gpus({}, root()), 0);
  for (const auto& [address, vendor, kind] : {std::tuple{"h100", "0x10de\n", "0x030200\n"},
                                              {"mi300", "0x1002\n", "0x120000\n"},
                                              {"nvswitch", "0x10de\n", "0x068000\n"},
                                              {"display", "0x1002\n", "0x030000\n"}}) {
    write(fs::path("bus/pci/devices") / address / "vendor", vendor);
    write(fs::path("bus/pci/devices") / address / "class", kind);
  }
  EXPECT_EQ(program::known_gpus({}, root()), 2);
  EXPECT_EQ(program::known_gpus({{"SLURM_GPUS_ON_NODE", "8"}}, root()), 8);
  EXPECT_EQ(program::known_gpus({{"PREHEAT_GPUS_ON_NODE", "0"}}, root()), 0);
}

TEST_F(HostLimits, WithoutControlGroupsTheKernelDecides) {
  EXPECT_EQ(backend::available_host_bytes(root()), 8000 * kibibyte);
  EXPECT_EQ(backend::cpu_quota(root()), std::nullopt);
}

TEST_F(HostLimits, AnAncestorsLimitAppliesAndPageCacheGivesWay) {
  write("proc/self/cgroup", "0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  write("sys/fs/cgroup/job/memory.current", "3000\n");
  write("sys/fs/cgroup/job/memory.stat", "anon 2000\ninactive_file 700\nactive_file 300\n");
  write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  EXPECT_EQ(backend::available_host_bytes(root()), 3000);
  EXPECT_EQ(backend::cpu_quota(root()), 2);
}

TEST_F(HostLimits, ReadsVersion1InAContainer) {
  write("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "6000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(backend::available_host_bytes(root()), 0);
  EXPECT_EQ(backend::cpu_quota(root()), 1);
}

TEST(Spread, InterpolatesBetweenSamples) {
  const auto spread = run::spread_of({40, 10, 30, 20});
  EXPECT_THAT((std::vector{spread.minimum(), spread.lower_quartile(), spread.median(),
                           spread.upper_quartile(), spread.maximum()}),
              ElementsAre(10, 17.5, 25, 32.5, 40));
  EXPECT_EQ(run::spread_of({3}).upper_quartile(), 3);
}

struct Share {
  double bytes;
  std::vector<double> seconds;
};

std::vector<unsigned> stragglers_among(const std::vector<Share>& shares, double sample_seconds) {
  v1::BenchResult result;
  *result.mutable_seconds() = run::spread_of({sample_seconds});
  for (const auto& share : shares) {
    auto& report = *result.add_rank_reports();
    report.set_rank(result.rank_reports_size() - 1);
    report.set_bytes_moved(share.bytes);
    *report.mutable_compute_seconds() = run::spread_of(share.seconds);
  }
  std::vector<unsigned> ranks;
  for (const auto& straggler : find_stragglers(result)) ranks.push_back(straggler.rank());
  return ranks;
}

TEST(Stragglers, EveryRankOfOneSlowNodeInTwoIsNamedSlowestFirst) {
  EXPECT_THAT(stragglers_among({{9, {1.2}}, {9, {1.5}}, {9, {1}}, {9, {1}}}, 1.5),
              ElementsAre(1, 0));
}

TEST(Stragglers, NoiseALargerPartOrAnIdleRankNamesNobody) {
  EXPECT_THAT(stragglers_among({{9, {1}}, {9, {1.05}}}, 1.1), IsEmpty());
  EXPECT_THAT(stragglers_among({{9, {1}}, {9, {1, 1, 2, 2, 2}}}, 2), IsEmpty());
  EXPECT_THAT(stragglers_among({{2, {2}}, {1, {1}}, {0, {0}}}, 2), IsEmpty());
  EXPECT_THAT(stragglers_among({{2, {1}}, {2, {1}}, {1, {1}}}, 1), IsEmpty());
  EXPECT_THAT(stragglers_among({{9, {1}}, {9, {2}}}, 100), IsEmpty());
}

TEST(Stragglers, RanksThatTakeTurnsOnOneGpuAreNotNamed) {
  v1::BenchResult result;
  for (const double seconds : {1, 30}) {
    auto& report = *result.add_rank_reports();
    report.set_gpu_uuid("GPU-a");
    report.set_bytes_moved(9);
    report.mutable_compute_seconds()->set_median(seconds);
    report.mutable_compute_seconds()->set_lower_quartile(seconds);
    report.mutable_compute_seconds()->set_upper_quartile(seconds);
  }
  EXPECT_THAT(find_stragglers(result), IsEmpty());
  result.mutable_rank_reports(1)->set_gpu_uuid("GPU-b");
  EXPECT_EQ(find_stragglers(result).size(), 1U);
}

TEST(Defaults, FillOnlyWhatIsMissing) {
  v1::BenchRequest request;
  request.set_benchmark(v1::STENCIL);
  EXPECT_EQ(describe_problem(with_defaults(request, v1::CUDA)), "16384x16384, 100 steps");
  request.set_steps(1);
  EXPECT_EQ(describe_problem(with_defaults(request, v1::CPU)), "8192x8192, 1 step");
}

TEST(Summary, AWrongAnswerShowsItsCauseAndNoRate) {
  v1::BenchResult result;
  result.set_failure("row 3 differs");
  EXPECT_THAT(summarize(result), HasSubstr("WRONG: row 3 differs"));
  EXPECT_THAT(summarize(result), Not(HasSubstr("B/s")));
}

}  // namespace
}  // namespace preheat::kernels
