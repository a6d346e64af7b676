#include <gmock/gmock.h>

#include "client/binaries/fit.h"
#include "client/binaries/targets.h"
#include "client/binaries/warm/slots.h"
#include "client/binaries/warm/task_rank.h"
#include "common/error.h"

namespace preheat::client {
namespace {

using testing::ElementsAre;
using v1::Fit;

Image cubin(const char* arch) { return {ImageKind::cubin, arch, 100}; }
Image ptx(const char* arch, std::uint64_t bytes = 100) {
  return {ImageKind::ptx, arch, bytes, {8, 7}};
}
Image amdgcn(const char* arch) { return {ImageKind::amdgcn, arch, 100}; }
Image stub(const char* arch) { return {ImageKind::cubin, arch, 0}; }

Fit fit_of(const std::vector<std::vector<Image>>& modules, const Target& target) {
  Binary binary;
  for (const auto& images : modules) {
    const bool is_hip = !images.empty() && images[0].kind == ImageKind::amdgcn;
    binary.modules.push_back({is_hip ? Module::Platform::hip : Module::Platform::cuda, images});
  }
  return judge_fit(binary, target,
                   [](const Module& module) { return module.images[0].plain_bytes > 0; });
}

Fit::Verdict verdict(const std::vector<Image>& images, const char* arch) {
  return fit_of({images}, {arch}).verdict();
}

TEST(JudgeFit, ACubinServesLaterGpusOfItsMajorVersion) {
  EXPECT_EQ(verdict({cubin("sm_80")}, "sm_86"), Fit::NATIVE);
  EXPECT_EQ(verdict({cubin("sm_86")}, "sm_80"), Fit::NO_IMAGE);
  EXPECT_EQ(verdict({cubin("sm_80")}, "sm_90"), Fit::NO_IMAGE);
  EXPECT_EQ(verdict({ptx("sm_75"), cubin("sm_90")}, "sm_90"), Fit::NATIVE);
}

TEST(JudgeFit, SuffixesNarrowWhatCodeServes) {
  EXPECT_EQ(verdict({ptx("sm_90")}, "sm_120"), Fit::JIT);
  EXPECT_EQ(verdict({ptx("sm_90a")}, "sm_100"), Fit::NO_IMAGE);
  EXPECT_EQ(verdict({ptx("sm_100f")}, "sm_103"), Fit::JIT);
  EXPECT_EQ(verdict({ptx("sm_100f")}, "sm_120"), Fit::NO_IMAGE);
  EXPECT_EQ(verdict({cubin("sm_100f")}, "sm_103"), Fit::NATIVE);
  EXPECT_EQ(verdict({cubin("sm_100a")}, "sm_103"), Fit::NO_IMAGE);
  EXPECT_EQ(fit_of({{ptx("sm_90a")}}, {"sm_90"}).flag(), "-gencode arch=compute_90a,code=sm_90a");
}

TEST(JudgeFit, WhatTheEvidenceDoesNotSettleIsUnknown) {
  EXPECT_EQ(verdict({cubin("sm_103")}, "sm_100"), Fit::UNKNOWN);
  EXPECT_EQ(verdict({{ImageKind::lto, "sm_80", 100}}, "sm_90"), Fit::UNKNOWN);
  EXPECT_EQ(verdict({stub("sm_75")}, "sm_90"), Fit::UNKNOWN);
  EXPECT_EQ(verdict({}, "sm_90"), Fit::UNKNOWN);
  EXPECT_EQ(fit_of({}, {"sm_90"}).verdict(), Fit::NO_GPU_CODE);
}

TEST(JudgeFit, ModulesForOtherGpusDoNotCondemnALibrary) {
  const auto fit = fit_of({{cubin("sm_90")}, {cubin("sm_80")}, {cubin("sm_100")}}, {"sm_90"});
  EXPECT_EQ(fit.verdict(), Fit::NATIVE);
  EXPECT_EQ(fit.modules_without_image(), 2);
  EXPECT_EQ(fit_of({{stub("sm_90")}, {cubin("sm_80")}}, {"sm_90"}).verdict(), Fit::NO_IMAGE);
}

TEST(JudgeFit, OnlyTheNewestPtxThatFitsIsCompiled) {
  const auto fit =
      fit_of({{ptx("sm_75", 1), ptx("sm_80", 20), ptx("sm_120", 300)}, {cubin("sm_90")}},
             {"sm_90", "565.57.01"});
  EXPECT_EQ(fit.verdict(), Fit::JIT);
  EXPECT_EQ(fit.jit_bytes(), 20);
  EXPECT_TRUE(fit.driver_too_old());
}

TEST(JudgeFit, AmdFeaturesAndGenericTargets) {
  EXPECT_EQ(verdict({amdgcn("gfx90a")}, "gfx90a:xnack+"), Fit::NATIVE);
  EXPECT_EQ(verdict({amdgcn("gfx90a:xnack-")}, "gfx90a:xnack+"), Fit::NO_IMAGE);
  EXPECT_EQ(verdict({amdgcn("gfx90a:xnack-")}, "gfx90a"), Fit::UNKNOWN);
  EXPECT_EQ(verdict({amdgcn("gfx90a:xnack-"), amdgcn("gfx90a:xnack+")}, "gfx90a"), Fit::NATIVE);
  EXPECT_EQ(verdict({amdgcn("gfx9-4-generic")}, "gfx950"), Fit::NATIVE);
  EXPECT_EQ(verdict({amdgcn("gfx9-generic")}, "gfx90a"), Fit::NO_IMAGE);
  EXPECT_EQ(fit_of({{cubin("sm_90")}}, {"gfx90a"}).flag(), "");
}

TEST(DriverKnows, TheIsaOfItsOwnReleaseAndOlderOnes) {
  EXPECT_EQ(driver_knows(535, {8, 2}), true);
  EXPECT_EQ(driver_knows(535, {8, 3}), false);
  EXPECT_EQ(driver_knows(560, {8, 6}), false);
  EXPECT_EQ(driver_knows(580, {9, 0}), true);
  EXPECT_EQ(driver_knows(440, {6, 5}), true);
  EXPECT_EQ(driver_knows(580, {12, 0}), false);
  EXPECT_EQ(driver_knows(700, {12, 0}), std::nullopt);
}

TEST(ParseGpuArch, TakesTheUsualSpellings) {
  for (const char* text : {"sm_90", "90", "9.0", "compute_90", "SM90", " sm_90a ", "9.0a"}) {
    EXPECT_EQ(parse_gpu_arch(text), "sm_90") << text;
  }
  EXPECT_EQ(parse_gpu_arch("12.0"), "sm_120");
  EXPECT_EQ(parse_gpu_arch("gfx90a:xnack-:sramecc+"), "gfx90a:sramecc+:xnack-");
  for (const char* text : {"", "9", "9.", "9.00", "sm_", "-90", "gfx", "gfxzzz", "h100"}) {
    EXPECT_THROW(std::ignore = parse_gpu_arch(text), Error) << text;
  }
}

TEST(TargetsAmong, EachArchitectureOnceWithItsOldestDriver) {
  std::vector<v1::NodeStatus> nodes;
  for (const Target& kind : {Target{"sm_90", "580.1"}, {"sm_80", "570.1"}, {"sm_90", "535.2"}}) {
    auto& gpu = *nodes.emplace_back().add_gpus();
    gpu.set_vendor(v1::NVIDIA);
    gpu.set_arch(kind.arch);
    gpu.set_driver(kind.driver);
  }
  const auto targets = targets_among(nodes);
  ASSERT_EQ(targets.size(), 2);
  EXPECT_EQ(targets[0].driver, "535.2");
  EXPECT_EQ(targets[1].arch, "sm_80");
}

TEST(TaskRank, NodesDivideOnlyWhenTheyShareCaches) {
  const Environment step{{"SLURM_STEP_NUM_TASKS", "8"},
                         {"SLURM_PROCID", "5"},
                         {"SLURM_LOCALID", "1"},
                         {"SLURM_GTIDS", "4,5"}};
  EXPECT_EQ(task_rank(step, true), (TaskRank{5, 8}));
  EXPECT_EQ(task_rank(step, false), (TaskRank{1, 2}));
  const Environment batch_script{{"SLURM_NTASKS", "8"}, {"SLURM_PROCID", "0"}};
  EXPECT_EQ(task_rank(batch_script, true), TaskRank());
}

TEST(DivideAmong, BalancesSizes) {
  const std::vector<std::uint64_t> sizes{9, 5, 3, 2, 1};
  EXPECT_THAT(divide_among(2, sizes), ElementsAre(0, 1, 1, 1, 0));
  EXPECT_THAT(divide_among(1000, sizes), ElementsAre(0, 1, 2, 3, 4));
}

TEST(JobserverIn, TheLastOptionCountsAndVariablesDoNot) {
  EXPECT_EQ(jobserver_in(" -j4 --jobserver-auth=3,4 --jobserver-auth=fifo:/x"), "fifo:/x");
  EXPECT_EQ(jobserver_in("--jobserver-fds=5,6 -j"), "5,6");
  EXPECT_EQ(jobserver_in("k -- --jobserver-auth=3,4"), "");
}

}  // namespace
}  // namespace preheat::client
