// Expectations, confirmation, causes and history.
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "daemon/health/causes.h"
#include "daemon/health/records.h"
#include "daemon/health/verdict.h"
#include "tests/unit/health/samples.h"

namespace preheat::daemon::health {
namespace {

using End = Attempt::End;
using testing::HasSubstr;
using v1::Figure;

/// What a healthy H100 reads.
constexpr double normal = 3090e9;

Device gpu(int minor) { return {.name = fmt::format("GPU {}", minor), .gpu = h100(minor)}; }

Attempt ended(End end) {
  Attempt attempt{.end = end, .detail = "so it went", .condition = internal::GpuCondition()};
  attempt.condition->set_memory_bus_bits(5120);
  attempt.condition->set_link_generation(5);
  attempt.condition->set_max_link_lanes(16);
  return attempt;
}

Attempt measured(double value, checks::Quantity quantity = Figure::MEMORY_BANDWIDTH) {
  auto attempt = ended(End::measured);
  auto& figure = *attempt.measurement.add_figures();
  figure.set_quantity(quantity);
  figure.set_value(value);
  attempt.measurement.set_cpu_share(1);
  return attempt;
}

Evidence twice(const Attempt& attempt, Device device = gpu(0)) {
  return {.device = std::move(device), .attempts = {attempt, attempt}};
}

auto result(const Evidence& evidence, const CheckConfig& config = {}) {
  const auto finding = judge(evidence, config);
  return std::pair(finding.outcome(), finding.blame());
}

constexpr std::pair passes(v1::PASS, v1::BLAME_UNSPECIFIED);
constexpr std::pair unknown(v1::COULD_NOT_TELL, v1::BLAME_UNSPECIFIED);
constexpr std::pair proven_slow(v1::SLOW, v1::HARDWARE);
constexpr std::pair unproven_slow(v1::SLOW, v1::BLAME_UNSPECIFIED);

/// A complete check of one device, as the daemon makes it.
v1::Finding check(Records& records, const Device& device, const Attempt& attempt,
                  bool deep = false) {
  const std::vector<DeviceAttempts> all{{device, {attempt, attempt}}};
  return records.record_measurement(device, judge(records.evidence_on(all[0], all), {}),
                                    {Deadline::max(), "580", deep});
}

TEST(Expectation, FifteenPercentSlowerIsCaughtByTheClocksAlone) {
  EXPECT_EQ(result(twice(measured(normal))), passes);
  EXPECT_EQ(result(twice(measured(0.85 * normal))), unproven_slow);
  EXPECT_EQ(result(twice(measured(0.5 * normal))), proven_slow);
  auto h200 = gpu(0);
  h200.gpu.mutable_peaks()->set_memory_bytes_per_second(4814e9);
  EXPECT_EQ(result(twice(measured(4590e9), h200)), passes);
  EXPECT_EQ(result(twice(measured(0.85 * 4590e9), h200)), unproven_slow);
}

TEST(Expectation, HealthyButUnlistedModelPasses) {
  auto evidence = twice(measured(300e9));
  evidence.device.gpu.set_arch("sm_999");
  evidence.device.gpu.clear_peaks();
  EXPECT_EQ(result(evidence), passes);
  EXPECT_FALSE(judge(evidence, {}).figures(0).has_floor());
}

TEST(Expectation, GddrAndAmdAreNotHeldToTheFloorOfStackedNvidiaMemory) {
  auto gddr = twice(measured(0.7 * 3352e9));
  gddr.attempts[1].condition->set_memory_bus_bits(384);
  EXPECT_EQ(result(gddr), passes);
  auto amd = twice(measured(0.7 * 3352e9));
  amd.device.gpu.set_arch("gfx942");
  EXPECT_EQ(result(amd), passes);
}

TEST(Expectation, CappedFp64IsJudgedOnlyBySiblingsAndHistory) {
  auto device = gpu(0);
  device.gpu.mutable_peaks()->set_fp64_flops_per_second(33.5e12);
  auto capped = twice(measured(1e12, Figure::FP64_ARITHMETIC), device);
  EXPECT_EQ(result(capped), passes);
  capped.baseline = {{Figure::FP64_ARITHMETIC, 33e12}};
  EXPECT_EQ(result(capped), proven_slow);
  EXPECT_EQ(result(twice(measured(8e12, Figure::FP64_ARITHMETIC), device)), proven_slow);
}

TEST(Expectation, Mi300aPassesAtThePublishedRatesOfSimpleKernels) {
  auto device = gpu(0);
  device.gpu.set_arch("gfx942");
  device.gpu.set_model("AMD Instinct MI300A");
  device.gpu.mutable_peaks()->set_memory_bytes_per_second(5325e9);
  EXPECT_EQ(result(twice(measured(2500e9), device)), passes);
  EXPECT_EQ(result(twice(measured(1500e9), device)), proven_slow);
  device.gpu.set_model("AMD Instinct MI300X");
  EXPECT_EQ(result(twice(measured(2500e9), device)), proven_slow);
}

TEST(Expectation, Pcie6GpuPassesInAPcie5Host) {
  auto attempt = measured(45e9, Figure::HOST_TO_DEVICE);
  attempt.condition->set_link_generation(6);
  EXPECT_EQ(result(twice(attempt)), passes);
}

TEST(Expectation, OnlyALoweredPowerLimitIsACause) {
  auto attempt = measured(0.85 * normal);
  attempt.condition->add_throttles(internal::GpuCondition::POWER_CAP);
  attempt.condition->set_default_power_limit_watts(700);
  attempt.condition->set_power_limit_watts(700);
  EXPECT_EQ(result(twice(attempt)), unproven_slow);
  attempt.condition->set_power_limit_watts(400);
  EXPECT_EQ(result(twice(attempt)), proven_slow);
}

TEST(Expectation, SiblingsTightenItAndAreNamedWithTheCause) {
  auto attempt = measured(2760e9);
  attempt.condition->add_throttles(internal::GpuCondition::POWER_BRAKE);
  auto evidence = twice(attempt, gpu(3));
  EXPECT_EQ(result(evidence), passes);
  evidence.siblings = {{Figure::MEMORY_BANDWIDTH, normal}};
  EXPECT_EQ(result(evidence), proven_slow);
  EXPECT_EQ(judge(evidence, {}).reason(),
            "GPU 3 (0000:03:00.0) is slow: memory bandwidth 2.76 TB/s, expected 2.78 TB/s or more "
            "(the node's other GPUs reach 3.09 TB/s); the power brake is on");
}

TEST(Expectation, GpusThatAllMissTheirPeakAlikeProveNoFault) {
  auto evidence = twice(measured(0.4 * normal));
  evidence.siblings = {{Figure::MEMORY_BANDWIDTH, 0.4 * normal}};
  EXPECT_EQ(result(evidence), unproven_slow);
}

TEST(Expectation, SiteOverridesTheFloorAndTheTolerance) {
  EXPECT_EQ(result(twice(measured(2000e9)), {.min_rates = {{"min_memory_bandwidth", 1900e9}}}),
            passes);
  EXPECT_EQ(result(twice(measured(normal)), {.min_rates = {{"min_memory_bandwidth", 3200e9}}}),
            proven_slow);
  auto evidence = twice(measured(0.95 * normal));
  evidence.baseline = {{Figure::MEMORY_BANDWIDTH, normal}};
  EXPECT_EQ(result(evidence), passes);
  EXPECT_EQ(result(evidence, {.tolerance = 0.03}), proven_slow);
}

TEST(Expectation, HostLinkIsJudgedLooselyAndNeverBlamesTheHardware) {
  EXPECT_EQ(result(twice(measured(41e9, Figure::HOST_TO_DEVICE))), passes);
  auto narrow = measured(26e9, Figure::HOST_TO_DEVICE);
  narrow.condition->set_link_lanes(8);
  EXPECT_EQ(result(twice(narrow)), std::pair(v1::SLOW, v1::SHARED_RESOURCE));
  EXPECT_THAT(judge(twice(narrow), {}).reason(), HasSubstr("its PCIe link has 8 of 16 lanes"));
}

TEST(Confirmation, OneNoisySampleDrainsNoNode) {
  EXPECT_EQ(result({gpu(0), {measured(0.4 * normal), measured(normal)}}), passes);
  EXPECT_EQ(result({gpu(0), {ended(End::stalled), measured(normal)}}), passes);
  EXPECT_EQ(result({gpu(0), {measured(0.4 * normal)}}), unknown);
  EXPECT_EQ(result({gpu(0), {measured(0.4 * normal), ended(End::failed)}}), unknown);
  EXPECT_EQ(result({gpu(0), {ended(End::stalled), ended(End::failed)}}), unknown);
  EXPECT_EQ(result(twice(ended(End::stalled))), std::pair(v1::HUNG, v1::HARDWARE));
}

TEST(Confirmation, WrongAnswerNeverPassesAndTakesTwoToBlame) {
  Evidence once{gpu(0), {ended(End::wrong_answer), measured(normal)}};
  EXPECT_EQ(result(once), std::pair(v1::WRONG_ANSWER, v1::BLAME_UNSPECIFIED));
  EXPECT_TRUE(judge(once, {}).figures().empty());
  once.was_wrong_before = true;
  EXPECT_EQ(result(once), std::pair(v1::WRONG_ANSWER, v1::HARDWARE));
  EXPECT_EQ(result(twice(ended(End::wrong_answer))), std::pair(v1::WRONG_ANSWER, v1::HARDWARE));
}

TEST(Confirmation, RuntimeErrorBlamesOnlyAGpuThatSomethingSinglesOut) {
  auto evidence = twice(ended(End::device_error));
  EXPECT_EQ(result(evidence), unknown);
  evidence.attempts[1].condition->set_uncorrected_errors(2);
  EXPECT_EQ(result(evidence), std::pair(v1::WRONG_ANSWER, v1::HARDWARE));
  EXPECT_THAT(judge(evidence, {}).reason(), HasSubstr("2 uncorrected ECC errors"));
}

TEST(Confirmation, BusyGpuIsNotCalledFaulty) {
  EXPECT_EQ(result({gpu(0), {measured(0.4 * normal), ended(End::busy)}}),
            std::pair(v1::BUSY, v1::BLAME_UNSPECIFIED));
  auto blind = measured(0.4 * normal);
  blind.condition.reset();
  EXPECT_EQ(result(twice(blind)), unproven_slow);
  internal::GpuCondition hidden_user;
  EXPECT_FALSE(use_by_others(hidden_user, h100(0)));
  hidden_user.set_used_bytes(std::uint64_t{30} << 30);
  EXPECT_EQ(use_by_others(hidden_user, h100(0)), "30.0 GiB of its memory is in use");
}

RC_GTEST_PROP(Confirmation, NoSingleAttemptBlamesTheHardware, (std::uint16_t rate)) {
  const auto end = static_cast<End>(*rc::gen::inRange(0, static_cast<int>(End::failed) + 1));
  Evidence evidence{gpu(0), {end == End::measured ? measured(1e8 * (rate + 1)) : ended(end)}};
  evidence.siblings = evidence.baseline = {{Figure::MEMORY_BANDWIDTH, normal}};
  evidence.sibling_succeeded = true;
  RC_ASSERT(judge(evidence, {}).blame() == v1::BLAME_UNSPECIFIED);
}

TEST(Conclusion, NothingFoundIsNoPass) {
  EXPECT_EQ(verdict_of({}).outcome(), v1::OUTCOME_UNSPECIFIED);
  EXPECT_EQ(result(twice(ended(End::measured))), unknown);
}

TEST(Conclusion, ConfirmedFaultComesBeforeAGraverSuspicion) {
  const auto verdict =
      verdict_of({gpu(0).finding(v1::PASS), gpu(1).finding(v1::WRONG_ANSWER, "erred"),
                  gpu(2).finding(v1::SLOW, "is slow", v1::HARDWARE),
                  gpu(3).finding(v1::SLOW, "is slow", v1::HARDWARE)});
  EXPECT_EQ(std::pair(verdict.outcome(), verdict.blame()), proven_slow);
  EXPECT_EQ(verdict.reason(), "GPU 2 (0000:02:00.0) is slow; 1 more with the same outcome");
}

TEST(History, SlowDeclineIsNotLearntAsNormal) {
  Records records;
  auto device = gpu(0);
  device.gpu.clear_peaks();
  double rate = normal;
  while (check(records, device, measured(rate)).outcome() == v1::PASS) {
    rate *= 0.999;
    ASSERT_GT(rate, 0.89 * normal);
  }
  for (int again = 0; again < 20; ++again) {
    ASSERT_THAT(check(records, device, measured(rate)).reason(),
                HasSubstr("it used to reach 3.08"));
  }
  records.forget(device);
  EXPECT_EQ(check(records, device, measured(rate)).outcome(), v1::PASS);
}

TEST(History, OneFastOutlierDoesNotRaiseTheBaseline) {
  v1::Baseline baseline;
  for (const double value : {150, 100, 100, 100, 100, 100, 160, 100})
    update_baseline(baseline, value, 1);
  EXPECT_EQ(baseline.value(), 100);
  for (const double value : {120, 120, 120}) update_baseline(baseline, value, 1);
  EXPECT_EQ(baseline.value(), 120);
}

/// The records after five passes at `rate`, as a release with another probe would have stored them.
Records with_baseline(const Device& device, double rate, std::uint32_t probe_version) {
  Records records;
  for (int pass = 0; pass < 5; ++pass) check(records, device, measured(rate));
  auto stored = records.stored();
  auto& baselines = *stored.mutable_devices()->at(device.key()).mutable_baselines();
  baselines.at(Figure::MEMORY_BANDWIDTH).set_probe_version(probe_version);
  baselines[Figure::Quantity_MAX + 1].set_value(1);
  return Records(stored);
}

TEST(History, BaselineFromAnotherProbeVersionBlamesNothingAndStartsAgain) {
  const auto current = checks::find_quantity(Figure::MEMORY_BANDWIDTH)->probe_version;
  constexpr double slower = 2760e9;
  auto same = with_baseline(gpu(0), normal, current);
  EXPECT_EQ(check(same, gpu(0), measured(slower)).blame(), v1::HARDWARE);
  EXPECT_EQ(check(same, gpu(1), measured(slower)).blame(), v1::HARDWARE);

  auto as_sibling = with_baseline(gpu(0), normal, current + 1);
  EXPECT_EQ(check(as_sibling, gpu(1), measured(slower)).outcome(), v1::PASS);
  auto own = with_baseline(gpu(0), normal, current + 1);
  EXPECT_EQ(check(own, gpu(0), measured(slower)).outcome(), v1::PASS);
  const auto& baseline =
      own.stored().devices().at(gpu(0).key()).baselines().at(Figure::MEMORY_BANDWIDTH);
  EXPECT_EQ(baseline.value(), slower);
  EXPECT_EQ(baseline.probe_version(), current);
}

TEST(History, BaselineWithoutAProbeVersionIsVersionOne) {
  auto released = with_baseline(gpu(0), normal, 0);
  EXPECT_THAT(check(released, gpu(0), measured(2760e9)).reason(), HasSubstr("it used to reach"));

  auto baseline =
      released.stored().devices().at(gpu(0).key()).baselines().at(Figure::MEMORY_BANDWIDTH);
  update_baseline(baseline, 100, 1);
  EXPECT_EQ(baseline.value(), normal);
  update_baseline(baseline, 100, 2);
  EXPECT_EQ(baseline.value(), 100);
}

TEST(Expectation, UnknownQuantityIsNotJudgedAsAKnownOne) {
  auto attempt = measured(normal);
  attempt.measurement.MergeFrom(
      measured(1, static_cast<checks::Quantity>(Figure::Quantity_MAX + 1)).measurement);
  EXPECT_EQ(result(twice(attempt)), passes);
  EXPECT_EQ(judge(twice(attempt), {}).figures_size(), 1);
}

TEST(History, BaselinesOfGpusOutsideTheJobStandInForSiblings) {
  Records records;
  check(records, gpu(0), measured(normal));
  EXPECT_THAT(check(records, gpu(1), measured(2760e9)).reason(),
              HasSubstr("the node's other GPUs reach"));
  auto other_model = gpu(2);
  other_model.gpu.set_model("H100 PCIe");
  EXPECT_EQ(check(records, other_model, measured(2760e9)).outcome(), v1::PASS);
}

TEST(History, CpuIsJudgedByItsOwnPastOnTheSameCores) {
  Records records;
  auto cpu = cpu_device({});
  cpu.gpu.set_compute_units(64);
  EXPECT_EQ(check(records, cpu, measured(200e9)).outcome(), v1::PASS);
  EXPECT_EQ(check(records, cpu, measured(100e9)).blame(), v1::SHARED_RESOURCE);
  auto crowded = measured(100e9);
  crowded.measurement.set_cpu_share(0.5);
  EXPECT_EQ(check(records, cpu, crowded).outcome(), v1::BUSY);
  cpu.gpu.set_compute_units(8);
  EXPECT_EQ(check(records, cpu, measured(50e9)).outcome(), v1::PASS);
}

TEST(History, OnlyADeepPassClearsWhatADeepCheckFound) {
  Records records;
  check(records, gpu(0), ended(End::wrong_answer), /*deep=*/true);
  EXPECT_EQ(check(records, gpu(0), measured(normal)).outcome(), v1::WRONG_ANSWER);
  EXPECT_EQ(check(records, gpu(0), measured(normal), /*deep=*/true).outcome(), v1::PASS);
  EXPECT_EQ(check(records, gpu(0), measured(normal)).outcome(), v1::PASS);
}

TEST(History, GresCountOutlastsThePrologThatToldIt) {
  Records records;
  EXPECT_EQ(records.remember_gres_count(4), 4);
  EXPECT_EQ(Records(records.stored()).remember_gres_count(0), 4);
  EXPECT_EQ(records.remember_gres_count(3), 3);
  records.forget_gres_count();
  EXPECT_EQ(records.remember_gres_count(0), 0);
}

TEST(Reuse, PassCountsUntilItsTimeItsDriverOrAFault) {
  Records records;
  const auto now = Clock::now();
  const auto later = now + std::chrono::minutes(10);
  std::ignore = records.record_measurement(gpu(0), gpu(0).finding(v1::PASS), {later, "580"});
  EXPECT_TRUE(records.reusable_pass(gpu(0), "580", now).value().reused());
  EXPECT_FALSE(records.reusable_pass(gpu(0), "580", later));
  EXPECT_FALSE(records.reusable_pass(gpu(0), "590", now));
  EXPECT_FALSE(records.reusable_pass(gpu(1), "580", now));
  EXPECT_FALSE(Records(records.stored()).reusable_pass(gpu(0), "580", now));
  check(records, gpu(0), ended(End::busy));
  EXPECT_TRUE(records.reusable_pass(gpu(0), "580", now));
  check(records, gpu(0), ended(End::failed));
  EXPECT_FALSE(records.reusable_pass(gpu(0), "580", now));
}

}  // namespace
}  // namespace preheat::daemon::health
