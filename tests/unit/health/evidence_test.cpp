// The kernel's errors, links, the history of faults, and a job's diagnosis.
#include <gmock/gmock.h>

#include "daemon/health/diagnosis.h"
#include "daemon/health/error_history.h"
#include "daemon/health/faults.h"
#include "daemon/health/kernel_errors.h"
#include "daemon/health/link_history.h"
#include "tests/unit/health/samples.h"

namespace preheat::daemon::health {
namespace {

google::protobuf::Timestamp at_second(std::int64_t seconds) {
  google::protobuf::Timestamp time;
  time.set_seconds(seconds);
  return time;
}

std::string parsed(std::string_view message) {
  const auto error = parse_kernel_error(message);
  if (!error) return "";
  return fmt::format("{} {} {}", error->pci_address(), error->code(),
                     name_of(error->default_class()));
}

TEST(KernelErrors, EachShapeOfNvidiasIsRecognized) {
  const std::map<std::string, std::string> expected{
      {"NVRM: Xid (PCI:0000:3B:00): 31, pid='<unknown>', name=<unknown>, Ch 8",
       "0000:3b:00 31 application"},
      {"NVRM: Xid (0000:03:00): 48, DBE", "0000:03:00 48 reset"},
      {"NVRM: Xid (PCI:00000001:02:00.0): 94, Contained", "0001:02:00 94 contained"},
      {"NVRM: Xid (PCI:0000:03:00 GPU-I:05 GPU-CI:00): 64, x", "0000:03:00 64 service"},
      {"NVRM: Xid (PCI:0000:03:00): 999, new", "0000:03:00 999 note"},
      {"NVRM: Xid (PCI:0018:01:00): 149, NETIR_INT  Fatal   XC0 i0 Link -1",
       "0018:01:00 149 reset"},
      {"NVRM: Xid (PCI:0000:03:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 "
       "(Reboot)",
       "0000:03:00 154 reboot"},
      {"NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.", "0000:01:00 79 reboot"},
      {R"(NVRM: The NVIDIA GPU 0000:b3:00.0\x0aNVRM: (PCI ID: 10de:26b5) installed in this system has\x0aNVRM: fallen off the bus)",
       "0000:b3:00 79 reboot"},
      {"nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32",
       "0000:05:00 12028 note"},
      {"nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 23017, Non-fatal, Link 1",
       "0000:05:00 23017 reboot"},
      {"nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Data {0x0}", ""},
      {"NVRM: GPU at PCI:0000:9b:00: GPU-509665ad", ""}};
  for (const auto& [message, result] : expected) EXPECT_EQ(parsed(message), result) << message;
}

TEST(KernelErrors, AmdgpusAreNamedAndItsTotalsAreNoNews) {
  const std::map<std::string, std::string> expected{
      {"{1}uncorrectable hardware error(ERREVENT_ATHUB_INTERRUPT) detected!",
       "uncorrectable reset"},
      {"amdgpu: {2}socket: 0, die: 1, 1 new uncorrectable hardware errors detected in umc block",
       "uncorrectable reset"},
      {"amdgpu: 3 deferred hardware errors detected in umc block", "deferred contained"},
      {"amdgpu: GPU reset(2) failed", "reset_failed reboot"},
      {"amdgpu: Fatal error during GPU init", "init_failed reboot"},
      {"amdgpu: [gfxhub0] no-retry page fault (src_id:0, for process a)", "page_fault application"},
      {"amdgpu: ring gfx_0.0.0 timeout, signaled seq=1", "timeout application"},
      {"amdgpu: GPU reset begin!", "reset note"}};
  for (const auto& [message, result] : expected) {
    EXPECT_EQ(parsed("amdgpu 0000:c3:00.0: " + message), "0000:c3:00 " + result);
  }
  for (const std::string message :
       {"1 uncorrectable hardware errors detected in total in umc block",
        "0 uncorrectable hardware errors detected in umc block",
        "1 correctable hardware errors detected in umc block"}) {
    EXPECT_EQ(parsed("amdgpu 0000:c3:00.0: amdgpu: " + message), "");
  }
}

TEST(KernelErrors, ProcessNameChangesNothing) {
  EXPECT_EQ(parsed("NVRM: Xid (PCI:[7]: segfault at 0 (PCI:0000:03:00): 79, x"), "");
  EXPECT_EQ(parsed("NVRM: Xid (PCI:0000:03:00): 13, pid=1, name=): 79, x"),
            "0000:03:00 13 application");
  EXPECT_EQ(parsed("NVRM: Xid (PCI:0000:03:00): 145, name=Nonfatal, RLW Fatal XC0"),
            "0000:03:00 145 reset");
  EXPECT_EQ(parsed("amdgpu 0000:c3:00.0: amdgpu:  in process GPU reset failed"), "");
}

class ErrorHistory : public testing::Test {
 protected:
  void log(const std::string& rest, std::int64_t second, bool is_old = false) {
    add_occurrence(record, parse_kernel_error("NVRM: Xid (PCI:0000:03:00): " + rest).value(),
                   {.logged_at = at_second(second), .is_old = is_old}, {});
  }
  void read(internal::GpuCondition::Recovery recovery, std::int64_t second,
            std::uint64_t uncorrected = 0) {
    GpuReading gpu{.began = {.wall = at_second(second)}};
    gpu.condition.set_recovery(recovery);
    gpu.condition.set_uncorrected_errors(uncorrected);
    apply_reading(*record.mutable_errors(0), record.errors(0).default_class(), gpu);
  }
  [[nodiscard]] bool is_open() const { return record.errors(0).has_open_since(); }

  v1::KernelLogRecord record;
};

TEST_F(ErrorHistory, OnlyADriverThatHasAskedCanSayThatAResetHappened) {
  log("119, x", 100);
  read(internal::GpuCondition::RESET, 99);
  read(internal::GpuCondition::NONE, 101);
  EXPECT_TRUE(is_open());
  read(internal::GpuCondition::RESET, 102);
  read(internal::GpuCondition::RECOVERY_UNSPECIFIED, 103);
  EXPECT_TRUE(is_open());
  read(internal::GpuCondition::NONE, 104);
  EXPECT_FALSE(is_open());
}

TEST_F(ErrorHistory, CountsThatFallToZeroShowAReset) {
  log("48, x", 100, /*is_old=*/true);
  read(internal::GpuCondition::RECOVERY_UNSPECIFIED, 101, 2);
  EXPECT_FALSE(record.errors(0).unconfirmed());
  read(internal::GpuCondition::RECOVERY_UNSPECIFIED, 102, 0);
  EXPECT_FALSE(is_open());
}

TEST_F(ErrorHistory, DriversAdviceInTheLogClosesAllButWhatNeedsService) {
  log("64, x", 100);
  log("95, x", 100);
  log("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)", 101);
  log("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)", 102);
  read(internal::GpuCondition::NONE, 103);
  EXPECT_TRUE(is_open());
  EXPECT_FALSE(record.errors(1).has_open_since() || record.errors(2).has_open_since());
}

TEST(Links, ErrorsCountWhileTheyAreRecentAndNotFromBeforeTheFirstReading) {
  v1::LinkRecords records;
  const auto problem = [&](std::uint64_t symbol_errors, std::int64_t second) {
    internal::LinkState link;
    link.set_is_up(true);
    (*link.mutable_errors())["symbol_error"] = symbol_errors;
    const auto found = link_problem(link, *record_link(records, "a", link, second), 0, second);
    return found ? found->text : "";
  };
  EXPECT_EQ(problem(60'000, 1000), "");
  EXPECT_EQ(problem(60'100, 1100), "");
  EXPECT_EQ(problem(60'120, 1200), "had 120 symbol errors in the last hour");
  EXPECT_EQ(problem(60'120, 4750), "");
  EXPECT_EQ(problem(61'000, 4750 + 86'400), "");
}

TEST(Links, OnlyItsOwnKindAreSiblings) {
  std::vector<internal::LinkState> links(3);
  for (std::size_t index = 0; index < links.size(); ++index) {
    links[index].set_is_up(true);
    links[index].set_kind(index == 2 ? "RoCE" : "InfiniBand");
    links[index].set_bytes_per_second(index == 0 ? 50e9 : 25e9);
  }
  v1::LinkRecord record;
  EXPECT_FALSE(link_problem(links[2], record, siblings_rate(links[2], links), 0));
  EXPECT_EQ(link_problem(links[1], record, siblings_rate(links[1], links), 0).value().text,
            "runs at 200 Gb/s, and the others of its kind at 400 Gb/s");
  record.set_accepted(true);
  EXPECT_FALSE(link_problem(links[1], record, siblings_rate(links[1], links), 0));
}

class Faults : public testing::Test {
 protected:
  v1::Finding see(v1::Finding finding, std::int64_t day) {
    const auto now = at_second(day * 86'400);
    update_history(history, {&finding, 1}, {now, finding.outcome() == v1::PASS});
    complete_faults(finding, history, {});
    return finding;
  }
  v1::Fault fail_on(std::int64_t day, v1::Fault::Cause cause = v1::Fault::GPU_MEMORY) {
    return see(gpu.faulty("broke", cause, v1::Fault::RESET_GPU), day).faults(0);
  }

  Device gpu{"GPU 0", h100(0)};
  v1::FaultHistory history;
};

TEST_F(Faults, InconclusiveCheckIsNoCure) {
  fail_on(1);
  see(gpu.finding(v1::COULD_NOT_TELL, "timed out"), 2);
  EXPECT_EQ(fail_on(3).first_seen_at().seconds(), 86'400);
  EXPECT_FALSE(fail_on(3).repeated());
}

TEST_F(Faults, WeekCountsFromTheRecovery) {
  fail_on(1);
  see(gpu.finding(v1::PASS), 20);
  EXPECT_TRUE(fail_on(26).resume_by_hand());
  see(gpu.finding(v1::PASS), 30);
  EXPECT_FALSE(fail_on(37).repeated());
}

TEST_F(Faults, GpuThatIsMissingOnlyDuringTheBootIsNoFailure) {
  const auto lost = gpu.faulty("is missing", v1::Fault::GPU_LOST, v1::Fault::REBOOT);
  update_history(history, {&lost, 1}, {.now = at_second(1), .is_booting = true});
  see(gpu.finding(v1::PASS), 1);
  EXPECT_FALSE(fail_on(2).repeated());
}

TEST_F(Faults, PortsAndLeftoverProcessesAreNoFailuresOfTheNode) {
  for (const auto cause : {v1::Fault::PORT, v1::Fault::LEFTOVER_PROCESS}) {
    fail_on(1, cause);
    see(gpu.finding(v1::PASS), 2);
  }
  EXPECT_FALSE(fail_on(3).repeated());
  see(gpu.finding(v1::PASS), 4);
  EXPECT_FALSE(fail_on(5, v1::Fault::PORT).repeated());
}

TEST(Diagnosis, OnlyAFaultThatCanEndThisJobBlamesTheNode) {
  const JobPeriod job{{{"GPU 0", h100(0)}}, at_second(100), at_second(200)};
  const auto culprit = [&](int minor, v1::Fault::Cause cause, std::int64_t first_seen,
                           v1::Outcome outcome = v1::FAULTY,
                           v1::Fault::NextStep step = v1::Fault::SERVICE) {
    auto finding = Device{"GPU", h100(minor)}.faulty("broke", cause, step);
    finding.set_outcome(outcome);
    *finding.mutable_faults(0)->mutable_first_seen_at() = at_second(first_seen);
    return diagnose(job, {{at_second(150), "Xid 31", v1::Diagnosis::APPLICATION}}, {&finding, 1})
        .culprit();
  };
  EXPECT_EQ(culprit(0, v1::Fault::GPU_MEMORY, 160), v1::Diagnosis::NODE);
  EXPECT_EQ(culprit(0, v1::Fault::GPU_HANG, 160), v1::Diagnosis::NODE);
  EXPECT_EQ(culprit(0, v1::Fault::GPU_HANG, 50, v1::HUNG), v1::Diagnosis::NODE);
  EXPECT_EQ(culprit(0, v1::Fault::GPU_LOST, 50, v1::MISSING), v1::Diagnosis::NODE);
  EXPECT_EQ(culprit(0, v1::Fault::GPU_HANG, 50), v1::Diagnosis::APPLICATION);
  EXPECT_EQ(culprit(0, v1::Fault::PORT, 160), v1::Diagnosis::NODE);
  EXPECT_EQ(culprit(0, v1::Fault::PORT, 160, v1::FAULTY, v1::Fault::WAIT),
            v1::Diagnosis::APPLICATION);
  EXPECT_EQ(culprit(0, v1::Fault::GPU_MEMORY, 50), v1::Diagnosis::APPLICATION);
  EXPECT_EQ(culprit(0, v1::Fault::GPU_SLOW, 160), v1::Diagnosis::APPLICATION);
  EXPECT_EQ(culprit(1, v1::Fault::GPU_LOST, 160), v1::Diagnosis::APPLICATION);
}

}  // namespace
}  // namespace preheat::daemon::health
