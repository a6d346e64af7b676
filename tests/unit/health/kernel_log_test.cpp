// When an error from the kernel's log is cured.
#include <unistd.h>

#include <fstream>
#include <thread>

#include <gmock/gmock.h>

#include "common/scratch_directory.h"
#include "daemon/health/evidence_source.h"
#include "tests/unit/health/samples.h"

namespace preheat::daemon::health {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A node with one GPU, and a file in place of the kernel's log.
class LoggedErrors : public testing::Test {
 protected:
  LoggedErrors() {
    config.kernel_log = directory.path() / "kmsg";
    std::ofstream(config.kernel_log).flush();
    start("");
  }

  void start(const std::string& stored) {
    source = EvidenceSources::registry().at("kernel_log")(config, stored);
    source->listen(Deadline::max());
  }
  void reboot() {
    v1::KernelLogRecord record;
    ASSERT_TRUE(record.ParseFromString(source->stored()));
    record.set_boot_id("an earlier boot");
    fs::resize_file(config.kernel_log, 0);
    start(record.SerializeAsString());
  }
  void log_xid(const std::string& text) {
    std::ofstream(config.kernel_log, std::ios::app)
        << "4,1,1,-;NVRM: Xid (PCI:0000:03:00): " << text << '\n';
    source->listen(Deadline::max());
  }
  void read_driver(internal::GpuCondition::Recovery recovery) {
    auto& gpu = reading.gpus[gpus[0].key()];
    gpu.began.wall = timestamp_now();
    gpu.condition.set_recovery(recovery);
  }
  std::vector<v1::Fault::Cause> causes() {
    std::vector<v1::Fault::Cause> all;
    const CheckOrder order;
    for (const auto& finding : source->read({{order, gpus, gpus}, reading, {}, [](auto&) {}})) {
      for (const auto& fault : finding.faults()) all.push_back(fault.cause());
    }
    return all;
  }

  std::vector<Device> gpus{{"GPU 0", h100(3)}};
  ScratchDirectory directory{fs::temp_directory_path() / fmt::format("preheat-kmsg-{}", getpid())};
  Config config;
  Reading reading;
  std::unique_ptr<EvidenceSource> source;
};

TEST_F(LoggedErrors, RebootCuresAnXidAndARestartDoesNot) {
  for (const char* xid : {"119, x", "79, x", "64, x"}) {
    log_xid(xid);
    start(source->stored());
    EXPECT_EQ(causes().size(), 1) << xid;
    reboot();
    EXPECT_THAT(causes(), IsEmpty()) << xid;
  }
  log_xid("119, x");
  EXPECT_THAT(causes(), ElementsAre(v1::Fault::GPU_HANG));
}

TEST_F(LoggedErrors, ReadingFromBeforeTheDriverAskedForAResetShowsNone) {
  log_xid("119, x");
  read_driver(internal::GpuCondition::NONE);
  std::this_thread::sleep_for(2ms);
  log_xid("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)");
  EXPECT_THAT(causes(), ElementsAre(v1::Fault::GPU_HANG, v1::Fault::GPU_ERROR));
  read_driver(internal::GpuCondition::NONE);
  EXPECT_THAT(causes(), IsEmpty());
}

TEST_F(LoggedErrors, XidThatTheSiteWantsServicedOutlastsAReset) {
  config.kernel_errors["xid_119"] = v1::KernelError::SERVICE;
  log_xid("119, x");
  log_xid("154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)");
  log_xid("154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)");
  EXPECT_THAT(causes(), ElementsAre(v1::Fault::GPU_HANG));
}

}  // namespace
}  // namespace preheat::daemon::health
