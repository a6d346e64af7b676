#include <gmock/gmock.h>

#include "client/doctor/daemon.h"
#include "client/doctor/driver.h"
#include "client/doctor/mpi.h"
#include "client/doctor/network.h"
#include "client/doctor/storage.h"
#include "client/doctor/store.h"
#include "tests/unit/doctor/findings.h"

namespace preheat::client::doctor {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST(DoctorReport, AFaultOutweighsWhatCouldNotBeTold) {
  constexpr Topic topic{"mpi"};
  v1::DoctorReport report;
  report.set_node("n1");
  *report.add_findings() = topic.skipped("why");
  EXPECT_EQ(exit_status_of(report), ExitStatus::good);
  *report.add_findings() = topic.could_not_tell("dark");
  EXPECT_EQ(exit_status_of(report), ExitStatus::could_not_tell);
  *report.add_findings() = topic.fault("bad\x1b[2J\xff", "fix");
  EXPECT_EQ(exit_status_of(report), ExitStatus::finding);
  EXPECT_EQ(render(report),
            "n1: 1 fault, and 1 inconclusive\n\n"
            "  mpi  skipped         why\n"
            "  mpi  could not tell  dark\n"
            "  mpi  FAULT           bad?[2J?\n"
            "                       -> fix\n");
}

TEST(JudgeDaemon, ItsAbsenceIsAFaultOnlyWhereOneIsExpected) {
  const auto judged = [](const char* role, uid_t caller) {
    return said(judge_daemon(known_from(fmt::format(R"({{"slurm": {{"role": "{}"}}}})", role)),
                             caller, "1"));
  };
  EXPECT_THAT(judged("COMPUTE_NODE", 7), StartsWith("fault"));
  EXPECT_THAT(judged("LOGIN_NODE", 0), StartsWith("skipped"));
  EXPECT_THAT(judged("WITHOUT_SLURM", 0), StartsWith("fault"));
  EXPECT_THAT(judged("WITHOUT_SLURM", 7), StartsWith("skipped"));
  EXPECT_THAT(judged("ROLE_UNSPECIFIED", 0), StartsWith("could_not_tell"));
}

TEST(JudgeDaemon, WantsRootsAndThisVersionOnAComputeNode) {
  auto known = known_from(R"({"slurm": {"role": "COMPUTE_NODE"}, "daemon": {"listens": true,
      "status": {"version": "1", "disabled": ["drain"], "problems": ["NVIDIA GPU 1 does not respond"]}}})");
  auto& daemon = *known.mutable_daemon();
  EXPECT_THAT(said(judge_daemon(known, 0, "1")),
              AllOf(StartsWith("ok"), HasSubstr("enable: drain")));
  EXPECT_THAT(said(judge_daemon(known, 0, "2")), StartsWith("fault: preheatd 1 is running"));
  daemon.mutable_status()->add_problems("/GPU/preheat.db: disk is full");
  EXPECT_THAT(said(judge_daemon(known, 0, "1")), StartsWith("fault: /GPU/preheat.db"));
  daemon.set_uid(7);
  EXPECT_THAT(said(judge_daemon(known, 7, "1")), StartsWith("fault: preheatd runs as uid 7"));
  daemon.set_is_private(true);
  EXPECT_THAT(said(judge_daemon(known, 7, "1")), StartsWith("fault: no preheatd"));
}

TEST(JudgeDriver, HoldsTheListAgainstTheBusAndTheCounts) {
  auto known = known_from(R"({"slurm": {"gres_gpus": 2}})");
  DriverFacts facts;
  EXPECT_THAT(said(judge_driver(NodeFacts(), facts)), StartsWith("skipped: there is no GPU"));
  facts.cards = {{v1::NVIDIA, "0000:3b:00.0", "nouveau"}};
  EXPECT_THAT(said(judge_driver(known, facts)), HasSubstr("0000:3b:00.0 is bound to nouveau"));
  facts.cards[0].driver = "nvidia";
  EXPECT_THAT(said(judge_driver(known, facts)), HasSubstr("libnvidia-ml.so.1"));
  facts.inventory.add_gpus()->set_vendor(v1::NVIDIA);
  EXPECT_THAT(said(judge_driver(known, facts)),
              HasSubstr("Gres has 2 GPUs, and the driver lists 1"));
  facts.is_confined = true;
  EXPECT_THAT(said(judge_driver(known, facts)), StartsWith("ok: 1 GPU"));
  facts.back_end_errors[v1::AMD] = "libamdhip64.so.5: no such file";
  EXPECT_THAT(said(judge_driver(known, facts)), HasSubstr("install ROCm"));
}

TEST(JudgeLaunching, WantsTwoRanksThatAgreeAndPmix) {
  v1::BenchResult result;
  result.set_ranks(2);
  EXPECT_THAT(said(judge_ranks("mpirun", result)), StartsWith("fault: two ranks got a wrong sum"));
  result.set_verified(true);
  EXPECT_THAT(said(judge_ranks("mpirun", result)), StartsWith("ok"));
  result.set_ranks(1);
  EXPECT_THAT(said(judge_ranks("mpirun", result)), HasSubstr("do not find each other"));
  EXPECT_THAT(said(judge_mpi_plugins("srun: none\nsrun: pmix\nsrun: pmix_v4\n")), StartsWith("ok"));
  EXPECT_THAT(said(judge_mpi_plugins("\tnone\n\tpmi2\n")), StartsWith("fault"));
  EXPECT_THAT(said(judge_mpi_plugins("srun: fatal: no configuration")),
              StartsWith("could_not_tell"));
}

TEST(JudgeListener, ACertificateForALongerNameIsNoFault) {
  EXPECT_THAT(said(judge_listener(":1", "its TLS certificate is for another name")),
              StartsWith("could_not_tell"));
  EXPECT_THAT(said(judge_listener(":1", "preheatd cannot reach its munged")),
              HasSubstr("may reach its socket"));
}

TEST(JudgeStorage, WithoutADaemonTheReserveIsATenthOrFiveGibibytes) {
  const auto judged = [](std::uint64_t capacity, std::uint64_t free) {
    return said(judge_storage(NodeFacts(), Volume{"/x", "", capacity * gibibyte, free * gibibyte}));
  };
  EXPECT_THAT(judged(1000, 6), StartsWith("ok"));
  EXPECT_THAT(judged(1000, 4), HasSubstr("less than the reserve of 5.00 GiB"));
  EXPECT_THAT(judged(20, 3), StartsWith("ok"));
  EXPECT_THAT(said(judge_storage(NodeFacts(), std::nullopt)), StartsWith("skipped"));
}

TEST(JudgeStore, RootLooksOnlyAboveTheUsersDirectories) {
  EXPECT_EQ(common_part_of("/lustre/preheat/u-{uid}/x"), "/lustre/preheat");
  EXPECT_EQ(common_part_of("{home}/.cache/preheat"), "");
  const auto judged = [](const StoreDirectory& directory) {
    return said(judge_common_directory(directory));
  };
  EXPECT_THAT(judged({.mode = 01777, .is_empty = true}), StartsWith("ok"));
  EXPECT_THAT(judged({.mode = 0755}), StartsWith("ok"));
  EXPECT_THAT(judged({.mode = 0755, .is_empty = true}), StartsWith("fault"));
  EXPECT_THAT(judged({.error = EACCES}), StartsWith("could_not_tell"));
  EXPECT_THAT(said(judge_own_directory(
                  {.owner = 7, .mode = 0700, .write_error = "Disk quota exceeded"}, 7)),
              AllOf(StartsWith("fault"), HasSubstr("quota")));
}

}  // namespace
}  // namespace preheat::client::doctor
