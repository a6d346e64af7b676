// Which GPU a name means, which are missing, and who may touch one.
#include <future>

#include <gmock/gmock.h>

#include "common/error.h"
#include "common/slurm/gres.h"
#include "common/text.h"
#include "daemon/health/gpu_selection.h"
#include "daemon/health/occupancy.h"
#include "daemon/health/slurm_allocations.h"
#include "tests/unit/health/samples.h"

namespace preheat::daemon::health {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;

/// The UUIDs that a list stands for, or the refusal.
std::string selected(const GpuFacts& facts, const std::string& gres,
                     const std::string& visible = "", const CheckConfig& config = {},
                     Naming naming = Naming::slurm) {
  v1::GpuAssignment assignment;
  assignment.set_gres_indices(gres);
  assignment.set_visible_devices(visible);
  std::vector<std::string> uuids;
  try {
    for (const auto& device :
         select_gpus(gpu_names(assignment), naming, list_gpus(facts, config), config)) {
      uuids.push_back(device.key());
    }
  } catch (const Error& error) {
    return error.what();
  }
  return join(uuids, " ");
}

TEST(Naming, WrongGpuIsNotCheckedWhenTheDriversOrderDiffers) {
  const GpuFacts facts{.present = {h100(10), h100(2), h100(0), h100(1)}};
  EXPECT_EQ(selected(facts, "0"), "GPU-00aa");
  EXPECT_EQ(selected(facts, "3,1"), "GPU-11aa GPU-1010aa");
  EXPECT_EQ(selected(facts, "1-2", "0,1"), "GPU-11aa GPU-22aa");
  EXPECT_EQ(selected(facts, "", "2"), "GPU-22aa");
  EXPECT_EQ(selected(facts, "0", "gpu-22,GPU-11aa"), "GPU-11aa GPU-22aa");
  EXPECT_EQ(selected(facts, "/dev/nvidia1"), "GPU-11aa");
}

/// A node whose `slurmd -G` lists these files, each for one GPU.
GpuFacts numbered(std::vector<v1::Gpu> gpus, const std::vector<std::string>& files) {
  GpuFacts facts{.present = std::move(gpus)};
  std::string log;
  for (const auto& file : files) log += "Gres Name=gpu Count=1 File=" + file + "\n";
  *facts.slurm.emplace().mutable_gres_order() = parse_gres_order(log);
  return facts;
}

TEST(Naming, SlurmsIndicesFollowSlurmdAndAnOperatorsTheDeviceFiles) {
  auto facts = numbered({h100(0), h100(1), h100(2)}, {"/dev/nvidia2", "/site/gpu0"});
  facts.gres_count = 2;
  EXPECT_EQ(selected(facts, "0") + " " + selected(facts, "1"), "GPU-22aa GPU-00aa");
  EXPECT_EQ(selected(facts, "2"), "there is no GPU 2; slurmd -G lists 2 GPUs");
  EXPECT_EQ(selected(facts, "0", "", {}, Naming::operator_given), "GPU-00aa");
  EXPECT_EQ(selected(facts, "0", "", {.gres_gpus = {"/dev/nvidia1"}}), "GPU-11aa");
  EXPECT_THAT(selected(numbered({h100(0)}, {"/dev/tty0"}), "0"), HasSubstr("the file of no GPU"));
}

TEST(Naming, WithoutSlurmdsWordOnlyAJobWithAllGpusIsResolved) {
  auto failed = numbered({h100(0), h100(1)}, {"/dev/nvidia0", "/dev/nvidia1"});
  failed.slurm->mutable_gres_order()->set_problem("slurmd -G timed out");
  auto not_asked = failed;
  not_asked.slurm->clear_gres_order();
  auto one_short = numbered({h100(0), h100(1)}, {"/dev/nvidia1"});
  one_short.gres_count = 2;
  GpuFacts against_the_bus{.present = {h100(0), h100(1)}};
  against_the_bus.present[0].set_pci_address("0000:ff:00.0");
  for (const auto& facts : {failed, not_asked, one_short, against_the_bus}) {
    EXPECT_THAT(selected(facts, "0"), HasSubstr("cannot tell Slurm's order"));
    EXPECT_EQ(selected(facts, "0,1"), "GPU-00aa GPU-11aa");
    EXPECT_EQ(selected(facts, "0", "GPU-11aa"), "GPU-11aa");
  }
}

TEST(Naming, AnAllocatedSliceKeepsChecksOffItsWholeGpu) {
  const auto facts = numbered({slice_of(h100(0), 0), slice_of(h100(0), 1), h100(1)},
                              {"/dev/nvidia0,/dev/nvidia-caps/nvidia-cap1",
                               "/dev/nvidia0,/dev/nvidia-caps/nvidia-cap2", "/dev/nvidia1"});
  const auto list = list_gpus(facts, {});
  EXPECT_THAT(resolve_gres_used("gpu:1g:1(IDX:1),gpu:h100:0(IDX:N/A)", list, {}).gpus,
              testing::ElementsAre("MIG-00aa-0", "MIG-00aa-1"));
  EXPECT_THAT(resolve_gres_used("gpu:1", list, {}).doubt, HasSubstr("does not say which"));
  EXPECT_THAT(selected(facts, "1"), HasSubstr("more than one GPU"));
}

TEST(Naming, EmptyListsNameNoGpu) {
  for (const auto* none : {"", " ", ",", "NoDevFiles", "-1"}) {
    EXPECT_EQ(selected({.present = {h100(0)}}, "", none), "") << none;
  }
}

TEST(Naming, UnknownOrAmbiguousNameIsNeverGuessed) {
  const GpuFacts facts{.present = {h100(1), h100(10)}};
  EXPECT_EQ(selected(facts, "2"), "there is no GPU 2; this node has 2 GPUs");
  EXPECT_THAT(selected(facts, "0-18446744073709551615"), HasSubstr("there is no GPU 2"));
  EXPECT_THAT(selected(facts, "1-0"), HasSubstr("names no GPU"));
  EXPECT_THAT(selected(facts, "GPU-1"), HasSubstr("names more than one GPU"));
}

TEST(Naming, LostGpuDoesNotShiftTheOthersIndices) {
  EXPECT_EQ(selected({.present = {h100(0), h100(2)}, .known = {h100(0), h100(1), h100(2)}}, "2"),
            "GPU-22aa");
  EXPECT_THAT(selected({.present = {h100(0), h100(2)}, .gres_count = 3}, "1"),
              HasSubstr("cannot tell which is Slurm's GPU 1"));
}

TEST(Naming, GresThatLeavesAGpuOutNeedsItsList) {
  const GpuFacts facts{.present = {h100(0), h100(1), h100(2)}, .gres_count = 2};
  EXPECT_THAT(selected(facts, "0"), HasSubstr("gres_gpus"));
  EXPECT_EQ(selected(facts, "0", "", {.gres_gpus = {"/dev/nvidia1", "/dev/nvidia2"}}), "GPU-11aa");
}

TEST(Naming, MigOnOneGpuDoesNotBlockTheOthers) {
  GpuFacts facts{.present = {slice_of(h100(0), 0), slice_of(h100(0), 1), h100(1)},
                 .known = {h100(0), h100(1)}};
  EXPECT_THAT(list_gpus(facts, {}).missing, IsEmpty());
  EXPECT_EQ(selected(facts, "2"), "GPU-11aa");
  EXPECT_EQ(selected(facts, "0", "MIG-00aa-1"), "MIG-00aa-1");
  EXPECT_THAT(selected(facts, "GPU-00aa"), HasSubstr("more than one"));
  EXPECT_EQ(selected(facts, "GPU-00aa", "", {}, Naming::operator_given), "MIG-00aa-0 MIG-00aa-1");

  facts.present = {h100(1)};
  facts.unlisted.add_undivided("GPU-00aa");
  EXPECT_THAT(list_gpus(facts, {}).missing, IsEmpty());
  EXPECT_EQ(selected(facts, "0"), "GPU-11aa");
}

TEST(Missing, AgainstHistoryGresTheConfigurationAndTheDriver) {
  const auto reason = [](const GpuFacts& facts, const CheckConfig& config = {}) {
    const auto finding = list_gpus(facts, config).missing.at(0);
    EXPECT_EQ(finding.outcome(), v1::MISSING);
    EXPECT_EQ(finding.blame(), v1::HARDWARE);
    return finding.reason();
  };
  EXPECT_THAT(reason({.present = {h100(0)}, .known = {h100(0), h100(1)}}),
              HasSubstr("GPU 1 (0000:01:00.0) is missing"));
  EXPECT_EQ(reason({.present = {h100(0)}, .gres_count = 4}),
            "3 GPUs are missing: Slurm's GRES counts 4, and the node has 1");
  EXPECT_THAT(reason({}, {.expected_gpus = 1}), HasSubstr("expected_gpus"));
  GpuFacts silent{.present = {h100(0)}};
  silent.unlisted.set_silent(1);
  EXPECT_THAT(reason(silent), HasSubstr("the driver counts 2"));
}

TEST(Missing, NotAfterAReplacementNorBehindAControlGroup) {
  EXPECT_THAT(list_gpus({.present = {h100(0), h100(5)}, .known = {h100(0), h100(1)}}, {}).missing,
              IsEmpty());
  GpuFacts confined{.present = {h100(0)}, .known = {h100(0), h100(1)}, .gres_count = 2};
  confined.unlisted.set_hidden(1);
  EXPECT_THAT(list_gpus(confined, {}).missing, IsEmpty());
}

TEST(Missing, GpusOfAMakeThatWeNeverSawAreNoProvenFault) {
  EXPECT_EQ(list_gpus({.gres_count = 2}, {}).missing.at(0).blame(), v1::BLAME_UNSPECIFIED);
}

template <typename Call>
std::string refusal(const Call& call) {
  try {
    std::ignore = call();
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::busy);
    return error.what();
  }
  return "";
}

class Sharing : public testing::Test {
 protected:
  std::string check(const std::string& device, const std::string& job = "") {
    return refusal([&] { return occupancy.lease_for_check(device, job, Clock::now()); });
  }
  std::string benchmark(bool uses_gpus) {
    return refusal([&] { return occupancy.lease_for_benchmark(uses_gpus, Clock::now()); });
  }
  void allocate(const std::string& job, std::set<std::string> uuids) {
    add_job(job);
    occupancy.allocate(job, std::move(uuids));
  }
  void add_job(const std::string& job) {
    JobRow row{.state = JobRow::State::running};
    row.record.mutable_job()->set_id(job);
    jobs.add(row);
  }
  void release(const std::string& job) { std::ignore = jobs.begin_finish(job, {}); }

  JobTable jobs;
  Occupancy occupancy{jobs};
};

TEST_F(Sharing, IdleGpuOfAJobIsOnlyThatJobs) {
  allocate("7", {"a"});
  EXPECT_EQ(check("a"), "job 7 holds it");
  EXPECT_EQ(check("a", "8"), "job 7 holds it");
  EXPECT_EQ(check("a", "7") + check("b") + benchmark(false), "");
  EXPECT_EQ(benchmark(true), "job 7 holds GPUs of this node");
  release("7");
  EXPECT_EQ(check("a") + benchmark(true), "");
}

TEST_F(Sharing, JobWithUnknownGpusKeepsOperatorsOffThemAll) {
  add_job("7");
  occupancy.allocate("7", std::nullopt);
  EXPECT_EQ(check("a"), "job 7 may hold it");
  EXPECT_EQ(check("a", "8"), "");
}

TEST_F(Sharing, WhatSlurmHasAllocatedIsOnlyForPrologs) {
  const auto running = occupancy.lease_for_check("c", "", Clock::now());
  occupancy.set_allocated({.gpus = {"a"}}, true);
  EXPECT_EQ(check("a"), "Slurm has allocated it to a job");
  EXPECT_EQ(benchmark(true), "Slurm has allocated GPUs of this node to a job");
  EXPECT_EQ(check("a", "7") + check("b"), "");
  occupancy.set_allocated({.doubt = "sinfo timed out"}, false);
  EXPECT_EQ(check("b"), "Slurm may have allocated it: sinfo timed out");
  EXPECT_EQ(check(Occupancy::cpu), "");
  EXPECT_FALSE(running->yielded_to());
  occupancy.set_allocated({.gpus = {"c"}}, true);
  EXPECT_EQ(running->yielded_to(), "a job");
}

TEST_F(Sharing, JobWithoutGpusHoldsOnlyTheCpu) {
  allocate("7", {});
  EXPECT_EQ(check(Occupancy::cpu), "job 7 holds it");
  EXPECT_EQ(check("a") + benchmark(true), "");
}

TEST_F(Sharing, GpuIsUnusedOnlyIfNoCheckAndNoOtherJobCouldHaveBeenOnIt) {
  const auto before = Clock::now() - 1s;
  const auto is_unused = [&](const char* job = "") {
    return occupancy.is_unused_since("a", job, Clock::now());
  };
  EXPECT_EQ(check("a"), "");
  EXPECT_FALSE(occupancy.is_unused_since("a", "", before));
  EXPECT_TRUE(is_unused());
  occupancy.set_unknown_jobs({"7"});
  EXPECT_FALSE(is_unused());
  allocate("7", {"a"});
  EXPECT_FALSE(is_unused());
  EXPECT_TRUE(is_unused("7"));
}

TEST_F(Sharing, ChecksAndBenchmarksExcludeEachOther) {
  auto lease = occupancy.lease_for_check("a", "", Clock::now());
  EXPECT_EQ(benchmark(false), "a check is running on this node");
  EXPECT_EQ(check("a"), "a check is running on this node");
  EXPECT_EQ(check("b"), "");
  lease.reset();
  lease = occupancy.lease_for_benchmark(false, Clock::now());
  EXPECT_EQ(check("a"), "a benchmark is running on this node");
  EXPECT_EQ(check("a", "7"), "");
}

TEST_F(Sharing, StartingJobStopsWhatRunsOnItsGpusAndThenGetsThem) {
  auto other = occupancy.lease_for_check("b", "", Clock::now());
  allocate("6", {"a"});
  EXPECT_FALSE(other->yielded_to());
  release("6");
  other.reset();

  auto running = occupancy.lease_for_benchmark(true, Clock::now());
  allocate("7", {"a"});
  EXPECT_EQ(running->yielded_to(), "job 7");
  auto prolog = std::async(std::launch::async, [&] {
    return refusal([&] { return occupancy.lease_for_check("a", "7", after(60s)); });
  });
  EXPECT_EQ(prolog.wait_for(20ms), std::future_status::timeout);
  running.reset();
  EXPECT_EQ(prolog.get(), "");
}

}  // namespace
}  // namespace preheat::daemon::health
