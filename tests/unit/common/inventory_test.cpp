#include <gtest/gtest.h>

#include "common/inventory/cpu.h"
#include "common/inventory/nvml.h"
#include "common/inventory/peaks.h"

#ifdef NVML_HEADER
#include NVML_HEADER
#endif

namespace preheat {
namespace {

TEST(GpuPeaks, WhatIsNotKnownIsAbsent) {
  const DeviceClocks clocks{
      .compute_units = 108, .core_hertz = 1410e6, .memory_hertz = 1593e6, .bus_bits = 5120};
  EXPECT_NEAR(gpu_peaks("sm_80", clocks).fp64_flops_per_second(), 9.746e12, 1e9);
  EXPECT_NEAR(gpu_peaks("sm_999", clocks).memory_bytes_per_second(), 2.039e12, 1e9);
  EXPECT_FALSE(gpu_peaks("sm_999", clocks).has_fp32_flops_per_second());
  EXPECT_FALSE(gpu_peaks("sm_80", {.compute_units = 108}).has_memory_bytes_per_second());
}

TEST(GpuPeaks, ModelsThatDifferFromTheirArchitectureAreCorrected) {
  const DeviceClocks clocks{
      .compute_units = 132, .core_hertz = 1980e6, .memory_hertz = 3996e6, .bus_bits = 8192};
  for (const auto* capped : {"NVIDIA H800", "NVIDIA H800 PCIe", "NVIDIA H20-3e"}) {
    EXPECT_FALSE(gpu_peaks("sm_90", clocks, capped).has_fp64_flops_per_second()) << capped;
  }
  EXPECT_TRUE(gpu_peaks("sm_90", clocks, "NVIDIA H200").has_fp64_flops_per_second());
  EXPECT_NEAR(gpu_peaks("sm_100", clocks, "NVIDIA B200").memory_bytes_per_second(), 7.672e12, 1e9);
}

TEST(InstructionSet, IgnoresWhatKernelsAndMicrocodeChange) {
  const auto name = name_instruction_set("x86_64", "sse2 avx2 fma");
  EXPECT_EQ(name_instruction_set("x86_64", "fma md_clear avx2 hypervisor sse2"), name);
  EXPECT_NE(name_instruction_set("x86_64", "sse2 avx2 fma avx512f"), name);
}

TEST(Nvml, OurDeclarationsAreThoseOfItsHeader) {
#ifdef NVML_HEADER
  EXPECT_EQ(sizeof(Nvml::Memory), sizeof(nvmlMemory_t));
  EXPECT_EQ(sizeof(Nvml::PciInfo), sizeof(nvmlPciInfo_t));
  EXPECT_EQ(offsetof(Nvml::PciInfo, bus), offsetof(nvmlPciInfo_t, bus));
  EXPECT_EQ(offsetof(Nvml::SliceAttributes, memory_mebibytes),
            offsetof(nvmlDeviceAttributes_t, memorySizeMB));
  EXPECT_EQ(sizeof(Nvml::SliceAttributes), sizeof(nvmlDeviceAttributes_t));
  EXPECT_EQ(sizeof(Nvml::ProcessInfo), sizeof(nvmlProcessInfo_t));
  EXPECT_EQ(sizeof(Nvml::FieldValue), sizeof(nvmlFieldValue_t));
  EXPECT_EQ(offsetof(Nvml::FieldValue, status), offsetof(nvmlFieldValue_t, nvmlReturn));
  EXPECT_EQ(Nvml::nvlink_state, NVML_FI_DEV_NVLINK_GET_STATE);
#if NVML_API_VERSION >= 13
  EXPECT_EQ(Nvml::version_of(sizeof(Nvml::SramErrors), 1), nvmlEccSramErrorStatus_v1);
  EXPECT_EQ(Nvml::version_of(sizeof(Nvml::FabricInfo), 3), nvmlGpuFabricInfo_v3);
  EXPECT_EQ(Nvml::version_of(offsetof(Nvml::FabricInfo, summary), 2), nvmlGpuFabricInfo_v2);
  EXPECT_EQ(offsetof(Nvml::FabricInfo, state), offsetof(nvmlGpuFabricInfo_v3_t, state));
  EXPECT_EQ(Nvml::recovery_action, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
  EXPECT_EQ(Nvml::power_brake_nanoseconds, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN);
#endif
  EXPECT_EQ(int{Nvml::reset_required}, NVML_ERROR_RESET_REQUIRED);
  EXPECT_EQ(int{Nvml::no_permission}, NVML_ERROR_NO_PERMISSION);
  EXPECT_EQ(int{Nvml::not_found}, NVML_ERROR_NOT_FOUND);
  EXPECT_EQ(int{Nvml::driver_not_loaded}, NVML_ERROR_DRIVER_NOT_LOADED);
  EXPECT_EQ(int{Nvml::core_clock}, NVML_CLOCK_SM);
  EXPECT_EQ(int{Nvml::memory_clock}, NVML_CLOCK_MEM);
#else
  GTEST_SKIP() << "needs nvml.h";
#endif
}

}  // namespace
}  // namespace preheat
