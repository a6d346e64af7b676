// Sources of evidence, and findings about links and ports.
#include <unistd.h>

#include <gmock/gmock.h>

#include "common/checks/summary.h"
#include "common/scratch_directory.h"
#include "daemon/health/evidence_source.h"
#include "daemon/health/health_metrics.h"
#include "daemon/health/verdict.h"
#include "tests/unit/health/samples.h"

namespace preheat::daemon::health {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Reports what the test tells it to, and fails when that is nothing.
class ScriptedSource final : public EvidenceSource {
 public:
  static inline std::optional<std::vector<v1::Finding>> next;

  ScriptedSource(const Config& /*config*/, const std::string& /*stored*/) {}
  std::vector<v1::Finding> read(const SourceQuery& /*query*/) override {
    if (!next) throw std::runtime_error("no such file");
    return *next;
  }
  void collect(const Reading& /*reading*/, std::span<const Device> /*gpus*/,
               Scrape& scrape) const override {
    scrape.gauge("scripted_up", "A test's.", 1);
  }
};

const SourceRegistration<ScriptedSource> scripted_source("scripted");

v1::Finding port_finding(v1::Outcome outcome) {
  const bool is_pass = outcome == v1::PASS;
  auto finding = Device{.name = "Port 1 of mlx5_0"}.finding(outcome, is_pass ? "" : "is down");
  finding.mutable_component()->set_kind(v1::Component::PORT);
  finding.mutable_component()->set_id("mlx5_0/1");
  return finding;
}

/// Between GPUs 0 and 1.
v1::Finding link_finding(v1::Outcome outcome) {
  const Device link{.name = "NVLink 3"};
  auto finding =
      outcome == v1::PASS ? link.finding(outcome) : link.finding(outcome, "is slow", v1::HARDWARE);
  auto& component = *finding.mutable_component();
  component.set_kind(v1::Component::LINK);
  component.set_id("GPU-00aa/3");
  for (const int minor : {0, 1}) component.add_gpu_uuids(h100(minor).uuid());
  return finding;
}

/// A node with three GPUs whose passes are reusable.
class Sources : public testing::Test {
 protected:
  Sources() {
    records.lock()->record_gpus({.gpus = gpus});
    Reading reading;
    for (const auto& device : gpus) reading.gpus[device.key()].began.steady = Clock::now();
    sources.add_reading(reading);
    for (const auto& device : gpus) {
      std::ignore = records.lock()->record_measurement(device, device.finding(v1::PASS),
                                                       {Deadline::max(), "580"});
    }
  }

  std::vector<v1::Finding> read(std::optional<std::vector<v1::Finding>> findings,
                                std::span<const Device> devices, const CheckOrder& order = {}) {
    ScriptedSource::next = std::move(findings);
    return sources.read({order, devices, gpus}, records);
  }
  /// As a restarted daemon would show it.
  [[nodiscard]] v1::Verdict latest() const {
    return verdict_of(Records(records.lock()->stored()).latest_findings());
  }
  [[nodiscard]] std::vector<std::string> reusable() const {
    std::vector<std::string> names;
    for (const auto& device : gpus) {
      if (records.lock()->reusable_pass(device, "580", Clock::now())) names.push_back(device.name);
    }
    return names;
  }

  std::vector<Device> gpus{{"GPU 0", h100(0)}, {"GPU 1", h100(1)}, {"GPU 2", h100(2)}};
  ScratchDirectory directory{fs::temp_directory_path() / fmt::format("preheat-state-{}", getpid())};
  Config config;
  State state{directory.path(), 100};
  EvidenceSources sources{config, state};
  Guarded<Records> records;
};

TEST_F(Sources, LinksAndPortsAreStoredAndNotCountedAsGpus) {
  read({{link_finding(v1::PASS), port_finding(v1::PASS)}}, gpus);
  EXPECT_EQ(headline(latest()), "3 GPUs, 1 link, 1 port passed");
  read({{link_finding(v1::SLOW), port_finding(v1::PASS)}}, gpus);
  EXPECT_EQ(latest().findings_size(), 5);
  EXPECT_EQ(latest().blame(), v1::HARDWARE);
  EXPECT_EQ(headline(latest()), "NVLink 3 is slow");
  EXPECT_THAT(summarize(latest()), testing::ContainsRegex("Port 1 of mlx5_0 +pass"));
}

TEST_F(Sources, FaultEndsTheReuseOfOnlyTheAffectedGpus) {
  read({{link_finding(v1::PASS), port_finding(v1::MISSING)}}, gpus);
  EXPECT_THAT(reusable(), ElementsAre("GPU 0", "GPU 1", "GPU 2"));
  read({{link_finding(v1::SLOW)}}, gpus);
  EXPECT_THAT(reusable(), ElementsAre("GPU 2"));
}

TEST_F(Sources, OnlyAnUnchangedPassCountsAsReused) {
  const auto is_reused = [&](v1::Outcome outcome, const CheckOrder& order = {}) {
    return read({{port_finding(outcome)}}, gpus, order).at(0).reused();
  };
  EXPECT_FALSE(is_reused(v1::PASS));
  EXPECT_TRUE(is_reused(v1::PASS));
  EXPECT_FALSE(is_reused(v1::PASS, {.fresh = true}));
  EXPECT_FALSE(is_reused(v1::MISSING));
  EXPECT_FALSE(is_reused(v1::MISSING));
  EXPECT_FALSE(is_reused(v1::PASS));
}

TEST_F(Sources, CheckOfOtherGpusDoesNotClearALinksFault) {
  read({{link_finding(v1::SLOW)}}, gpus);
  EXPECT_THAT(read(std::vector<v1::Finding>(), {&gpus[2], 1}), IsEmpty());
  EXPECT_EQ(latest().outcome(), v1::SLOW);
  read(std::vector<v1::Finding>(), {&gpus[1], 1});
  EXPECT_EQ(latest().outcome(), v1::PASS);
}

TEST_F(Sources, LinkIsForgottenWithItsGpusOrItsSource) {
  read({{link_finding(v1::SLOW)}}, gpus);
  const auto outcome_after = [&](const auto& change) {
    auto copy = *records.lock();
    change(copy);
    return verdict_of(copy.latest_findings()).outcome();
  };
  EXPECT_EQ(outcome_after([&](Records& all) { all.forget(gpus[2]); }), v1::SLOW);
  EXPECT_EQ(outcome_after([&](Records& all) { all.forget(gpus[1]); }), v1::PASS);
  EXPECT_EQ(outcome_after([&](Records& all) { all.record_gpus({.gpus = gpus}); }), v1::SLOW);
  EXPECT_EQ(outcome_after([&](Records& all) { all.record_gpus({.gpus = {gpus[2]}}); }), v1::PASS);
  EXPECT_EQ(outcome_after([](Records& all) { all.retain_sources([](auto&) { return false; }); }),
            v1::PASS);
}

TEST_F(Sources, FailedReadIsNoPassBlamesNothingAndClearsNoFault) {
  read({{port_finding(v1::PASS)}}, gpus);
  const auto verdict = verdict_of(read(std::nullopt, gpus));
  EXPECT_EQ(verdict.reason(), "scripted could not be checked: no such file");
  EXPECT_EQ(verdict.blame(), v1::BLAME_UNSPECIFIED);
  EXPECT_EQ(verdict.findings_size(), 1);

  read({{link_finding(v1::SLOW)}}, gpus);
  read(std::nullopt, gpus);
  EXPECT_EQ(read(std::nullopt, gpus).size(), 2);
  EXPECT_EQ(latest().outcome(), v1::SLOW);
}

TEST_F(Sources, GpuKeepsOneFindingWithTheMostSevereOutcome) {
  read({{gpus[1].finding(v1::HUNG, "fell off the bus", v1::HARDWARE)}}, gpus);
  EXPECT_EQ(latest().findings_size(), 3);
  EXPECT_EQ(latest().findings(1).outcome(), v1::HUNG);

  std::vector findings{gpus[1].finding(v1::SLOW, "is slow")};
  merge_findings(findings, {gpus[1].finding(v1::HUNG, "hung"), gpus[1].finding(v1::PASS)});
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].outcome(), v1::HUNG);
  EXPECT_THAT(findings[0].causes(), ElementsAre(HasSubstr("is slow")));
}

TEST_F(Sources, MetricsLabelALinkOrPortByItsId) {
  read({{link_finding(v1::SLOW), port_finding(v1::PASS)}}, gpus);
  Scrape scrape;
  HealthMetrics().collect(latest(), {}, scrape);
  sources.collect({}, scrape);
  const auto families = scrape.take();
  std::map<std::string, double> faults;
  for (const auto& family : families) {
    if (family.name != "preheat_check_hardware_fault") continue;
    for (const auto& each : family.metric) faults[each.label.at(0).value] = each.gauge.value;
  }
  EXPECT_EQ(faults.size(), 5);
  EXPECT_EQ(faults.at("GPU-00aa/3"), 1);
  EXPECT_EQ(faults.at("mlx5_0/1"), 0);
  EXPECT_EQ(faults.at("GPU-00aa"), 0);
  EXPECT_EQ(std::ranges::count(families, "scripted_up", &prometheus::MetricFamily::name), 1);
}

}  // namespace
}  // namespace preheat::daemon::health
