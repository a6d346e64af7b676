#include "client/fleet/health_digest.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/client/faults.h"

namespace preheat::client {
namespace {

v1::NodeStatus status_with(v1::Outcome outcome) {
  v1::NodeStatus status;
  auto& gpu = *status.add_gpus();
  gpu.set_uuid("GPU-a");
  gpu.set_pci_address("0000:3b:00.0");
  status.mutable_verdict()->set_outcome(outcome);
  auto& finding = *status.mutable_verdict()->add_findings();
  finding.set_device("GPU 0");
  finding.set_uuid("GPU-a");
  finding.set_outcome(outcome);
  finding.set_reason("why");
  return status;
}

v1::NodeStatus status_needing(v1::Fault::NextStep step) {
  auto status = status_with(v1::FAULTY);
  auto& fault = *status.mutable_verdict()->mutable_findings(0)->add_faults();
  fault.set_cause(v1::Fault::GPU_MEMORY);
  fault.set_device("GPU 0");
  fault.set_next_step(step);
  return status;
}

std::string next_command(const v1::NodeStatus& status, const NodeState& slurm) {
  return advise({"n1:9000", &status, slurm}).command;
}

TEST(Advise, GivesTheCommandForEachStep) {
  const auto drained = node_in("idle+drain", "preheat: gpu_memory: x");
  const auto command = [&](auto step) { return next_command(status_needing(step), drained); };
  EXPECT_EQ(command(v1::Fault::WAIT), "preheat check --fresh -w n1:9000");
  EXPECT_EQ(command(v1::Fault::RESET_GPU),
            "ssh n1 'nvidia-smi --gpu-reset -i 0000:3b:00.0 && preheat check --deep'");
  EXPECT_EQ(command(v1::Fault::REBOOT), "scontrol reboot n1");
  EXPECT_EQ(command(v1::Fault::SERVICE), "preheat report -o n1.html -w n1:9000");
  EXPECT_EQ(command(v1::Fault::END_PROCESS), "ssh n1 'nvidia-smi'");

  auto status = status_needing(v1::Fault::RESET_GPU);
  add_fault(*status.mutable_verdict(), v1::Fault::GPU_LOST, v1::Fault::REBOOT);
  EXPECT_EQ(next_command(status, drained), "scontrol reboot n1") << "it does the reset's work";
  add_fault(*status.mutable_verdict(), v1::Fault::PORT, v1::Fault::SERVICE);
  EXPECT_EQ(next_command(status, drained), "scontrol reboot n1") << "the node's own come first";
}

TEST(Advise, GoesBySlurmsState) {
  const auto reboot = status_needing(v1::Fault::REBOOT);
  EXPECT_EQ(next_command(reboot, node_in("mixed")), "scontrol reboot ASAP n1");
  EXPECT_EQ(next_command(reboot, node_in("mixed+drain+reboot_requested")), "");
  EXPECT_EQ(next_command(reboot, {}), "ssh n1 'systemctl reboot'");
  EXPECT_EQ(next_command(status_needing(v1::Fault::RESET_GPU), node_in("mixed")),
            "scontrol update NodeName=n1 State=DRAIN Reason=gpu_memory");

  const auto cured = status_with(v1::PASS);
  const std::string resume = "scontrol update NodeName=n1 State=RESUME";
  EXPECT_EQ(next_command(cured, node_in("idle+drain", "preheat: pcie: x")), "");
  EXPECT_EQ(next_command(cured, node_in("down+drain", "preheat: pcie: x")), resume);
  EXPECT_EQ(next_command(cured, node_in("idle+drain", "preheat (resume by hand): x")), resume);
}

TEST(Advise, KeepsANodesTextOutOfTheCommand) {
  auto status = status_needing(v1::Fault::RESET_GPU);
  status.mutable_gpus(0)->set_pci_address("0'; date; '");
  status.mutable_gpus(0)->set_vendor(v1::AMD);
  EXPECT_EQ(next_command(status, {}),
            "ssh n1 'amd-smi reset --gpureset --gpu all && preheat check --deep'");
}

TEST(NodeHealth, OnlyUnhealthyNodesAreListedAndNoUncheckedOneIsHealthy) {
  v1::HealthReport report;
  const auto add = [&](const char* name, const v1::NodeStatus& status, const NodeState& slurm) {
    add_node_health(report, {name, &status, slurm});
  };
  add("passing", status_with(v1::PASS), node_in("idle+drain", "new fan"));
  add("new", {}, node_in("idle"));
  EXPECT_EQ(exit_status_of(report), ExitStatus::good);
  add("blind", status_with(v1::COULD_NOT_TELL), {});
  EXPECT_EQ(exit_status_of(report), ExitStatus::could_not_tell);
  add("suspect", status_with(v1::SLOW), {});
  add("cured", status_with(v1::PASS), node_in("idle+drain", "preheat: pcie: x"));
  add_node_health(report, {"silent", nullptr, node_in("down+drain", "preheat: pcie: x")});
  add_node_health(report, {"away", nullptr, node_in("down", "Not responding")});
  EXPECT_EQ(exit_status_of(report), ExitStatus::finding);
  EXPECT_EQ(render_health(report), R"(suspect
  Suspect  why
  Next     check again
           preheat check --fresh -w suspect

cured
  Slurm  idle+drain: preheat: pcie: x
  Next   it passes now; while draining is on, Slurm's health check resumes it

silent
  Slurm  down+drain: preheat: pcie: x
  Next   find out why preheatd gives no status
         ssh silent 'preheat doctor'

Could not tell on blind: why
Not checked yet: new
3 nodes unhealthy, 1 healthy, 1 could not tell, 1 not checked yet
)");
}

TEST(NodeHealth, DatesAFaultOfTheFirstReleaseFromItsHistory) {
  std::vector<v1::Verdict> history;
  for (const auto outcome : {v1::SLOW, v1::BUSY, v1::SLOW, v1::PASS, v1::SLOW}) {
    auto verdict = status_with(outcome).verdict();
    auto& finding = *verdict.mutable_findings(0);
    if (outcome == v1::SLOW) finding.set_blame(v1::HARDWARE);
    finding.mutable_found_at()->set_seconds(100 - std::ssize(history));
    history.push_back(verdict);
  }
  v1::NodeStatus status;
  *status.mutable_verdict() = history[0];
  v1::HealthReport report;
  add_node_health(report, {"n1", &status, {}}, history);
  ASSERT_EQ(report.nodes(0).faults_size(), 1);
  EXPECT_EQ(report.nodes(0).faults(0).cause(), v1::Fault::GPU_SLOW);
  EXPECT_EQ(report.nodes(0).faults(0).first_seen_at().seconds(), 98);
  EXPECT_THAT(report.nodes(0).suspicions(), testing::IsEmpty());
}

}  // namespace
}  // namespace preheat::client
