// The causes of an AMD GPU's troubles, from a sysfs tree.
#include <unistd.h>

#include <gmock/gmock.h>

#include "common/inventory/amd.h"
#include "common/inventory/condition.h"
#include "common/scratch_directory.h"
#include "daemon/health/causes.h"

namespace preheat::daemon::health {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class AmdCondition : public testing::Test {
 protected:
  AmdCondition() {
    write("class/kfd/kfd/topology/nodes/2/properties",
          "simd_count 416\nunique_id 77\nlocation_id 768\ndrm_render_minor 129\n");
    write("class/kfd/kfd/topology/nodes/2/gpu_id", "4242\n");
    gpu = read_amd_gpus(sysfs.path()).gpus(0);
    write(device / "max_link_width", "16\n");
    write(device / "current_link_width", "16\n");
    write(device / "power_dpm_force_performance_level", "auto\n");
    write(device / "ras/umc_err_count", "ue: 0\nce: 3\n");
    write(sensors / "power1_cap", "300000000\n");
    write(sensors / "power1_cap_default", "300000000\n");
    write(sensors / "temp2_crit", "100000\n");
    write(sensors / "temp2_input", "60000\n");
    fs::create_directories(sysfs.path() / "bus/pci/devices");
    fs::create_symlink(sysfs.path() / device, sysfs.path() / "bus/pci/devices/0000:03:00.0");
  }

  void write(const fs::path& file, std::string_view text) const {
    fs::create_directories((sysfs.path() / file).parent_path());
    replace_file(sysfs.path() / file, text, 0644, Durability::process_crash);
  }
  [[nodiscard]] internal::GpuCondition condition() const {
    return read_amd_condition(sysfs.path(), gpu);
  }

  ScratchDirectory sysfs{fs::temp_directory_path() / fmt::format("preheat-sysfs-{}", getpid())};
  fs::path device = "devices/pci0000:00/0000:02:00.0/0000:03:00.0";
  fs::path sensors = device / "hwmon/hwmon4";
  v1::Gpu gpu;
};

TEST_F(AmdCondition, HealthyGpuHasNoCauses) {
  const auto causes = causes_in(condition());
  EXPECT_THAT(causes.clocks, IsEmpty());
  EXPECT_THAT(causes.memory, IsEmpty());
  EXPECT_THAT(causes.link, IsEmpty());
}

TEST_F(AmdCondition, NamesHeatPowerEccAndANarrowLinkAboveTheCardsBridge) {
  write(sensors / "temp2_input", "99000\n");
  write(sensors / "power1_cap", "200000000\n");
  write(device / "ras/umc_err_count", "ue: 1\nce: 3\n");
  write(device.parent_path() / "current_link_width", "4\n");
  const auto causes = causes_in(condition());
  EXPECT_THAT(causes.clocks,
              ElementsAre("it is throttled for heat", "its power limit is 200 W of 300"));
  EXPECT_THAT(causes.memory, ElementsAre("1 uncorrected ECC error"));
  EXPECT_THAT(causes.link, ElementsAre("its PCIe link has 4 of 16 lanes"));
}

TEST_F(AmdCondition, EveryBlocksErrorsCountAndThoseOfXgmiApart) {
  write(device / "ras/gfx_err_count", "ue: 2\nce: 1\n");
  write(device / "ras/xgmi_wafl_err_count", "ue: 5\nce: 0\n");
  EXPECT_EQ(condition().uncorrected_errors(), 2);
  EXPECT_EQ(condition().corrected_errors(), 4);
  EXPECT_EQ(condition().xgmi_errors(), 5);
}

TEST_F(AmdCondition, OnlyAProcessWithMemoryOnThisGpuUsesIt) {
  write("class/kfd/kfd/proc/900/vram_4242", "0\n");
  write("class/kfd/kfd/proc/900/vram_1111", "4096\n");
  EXPECT_FALSE(use_by_others(condition(), gpu));
  write("class/kfd/kfd/proc/901/vram_4242", "4096\n");
  EXPECT_EQ(use_by_others(condition(), gpu), "1 process is using it");
}

TEST_F(AmdCondition, GpuThatLeftTheTopologyIsLost) {
  EXPECT_FALSE(condition().lost());
  fs::remove_all(sysfs.path() / "class");
  EXPECT_TRUE(condition().lost());
}

}  // namespace
}  // namespace preheat::daemon::health
