#include "client/hooks/drain_plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/checks/drain_causes.h"
#include "tests/unit/client/faults.h"

namespace preheat::client {
namespace {

using Step = DrainPlan::Step;
using testing::EndsWith;
using testing::StartsWith;

v1::DrainPolicy draining(std::initializer_list<v1::Fault::Cause> causes = {}) {
  v1::DrainPolicy policy;
  policy.set_enabled(true);
  policy.set_max_nodes(1);
  for (const auto cause : causes) policy.add_causes(cause);
  return policy;
}

v1::Verdict verdict_with(v1::Fault::Cause cause) {
  v1::Verdict verdict;
  add_fault(verdict, cause);
  return verdict;
}

v1::Drain drain_of(v1::Fault::Cause cause, bool by_hand = false) {
  v1::Verdict verdict;
  add_fault(verdict, cause).set_resume_by_hand(by_hand);
  return drain_for(verdict, draining({cause})).value();
}

DrainPlan plan_for(const v1::Drain& wanted, const NodeState& node) {
  return plan_drain(wanted, node, {&node, 1}, draining());
}

v1::CheckSlurmNodeResponse passing_check() {
  v1::CheckSlurmNodeResponse check;
  *check.mutable_drain() = draining();
  check.mutable_verdict()->add_findings()->set_outcome(v1::PASS);
  return check;
}

TEST(DrainFor, IsOffByDefaultAndThenLeavesOutPortsAndLeftoverProcesses) {
  for (const auto cause : checks::all_causes()) {
    EXPECT_FALSE(drain_for(verdict_with(cause), {}));
    const bool on_request = cause == v1::Fault::PORT || cause == v1::Fault::LEFTOVER_PROCESS;
    EXPECT_EQ(drain_for(verdict_with(cause), draining()).has_value(), !on_request) << cause;
    EXPECT_TRUE(drain_for(verdict_with(cause), draining({cause})));
    EXPECT_EQ(drain_for(verdict_with(cause), draining({v1::Fault::PCIE})).has_value(),
              cause == v1::Fault::PCIE);
  }
}

TEST(DrainFor, NeedsAConfirmedFault) {
  v1::Verdict verdict;
  auto& finding = *verdict.add_findings();
  finding.set_outcome(v1::SLOW);
  finding.set_blame(v1::SHARED_RESOURCE);
  EXPECT_FALSE(drain_for(verdict, draining()));
  finding.set_outcome(v1::WRONG_ANSWER);
  finding.clear_blame();
  EXPECT_FALSE(drain_for(verdict, draining()));
  finding.set_blame(v1::HARDWARE);  // As a daemon of release 0.1.0 confirms it.
  EXPECT_THAT(drain_for(verdict, draining())->reason(),
              StartsWith("preheat (resume by hand): gpu_wrong_answer: "));
}

TEST(DrainFor, PutsTheFaultRightAfterThePrefix) {
  v1::Verdict verdict;
  add_fault(verdict, v1::Fault::PORT);
  auto& fault = add_fault(verdict, v1::Fault::GPU_MEMORY, v1::Fault::RESET_GPU);
  fault.set_reason("GPU 1 is \"odd\"\n");
  fault.set_serial("1654");
  EXPECT_EQ(drain_for(verdict, draining())->reason(),
            "preheat: gpu_memory: GPU 1 is 'odd' ; next step: reset the GPU; serial 1654");
}

TEST(DrainFor, NamesTheFaultThatNeedsAnOperator) {
  auto verdict = verdict_with(v1::Fault::GPU_LOST);
  add_fault(verdict, v1::Fault::GPU_SLOW).set_repeated(true);
  EXPECT_EQ(drain_for(verdict, draining())->reason(),
            "preheat (resume by hand): gpu_slow: broken; failed again within a week; "
            "next step: wait; 1 more fault");
  EXPECT_FALSE(drain_for(verdict, draining({v1::Fault::GPU_LOST}))->resume_by_hand());
}

TEST(OwnDrain, ReadsTheReasonsOfBothReleases) {
  for (const auto cause : checks::all_causes()) {
    for (const bool by_hand : {false, true}) {
      const auto read = own_drain(node_in("idle+drain", drain_of(cause, by_hand).reason()));
      EXPECT_EQ(read->cause(), cause);
      EXPECT_EQ(read->resume_by_hand(), by_hand);
    }
  }
  EXPECT_EQ(own_drain(node_in("idle+drain", "preheat: GPU 1 (0000:3b:00.0) is slow: x"))->cause(),
            v1::Fault::GPU_SLOW);
  EXPECT_FALSE(own_drain(node_in("idle+drain", "NHC: see preheat: GPU 1")));
  EXPECT_FALSE(own_drain(node_in("idle", "preheat: gpu_lost: x")));
}

TEST(PlanDrain, DrainsANodeInServiceWhateverItsFlags) {
  for (const auto* state : {"idle", "mixed+planned", "allocated+completing", "unknown",
                            "idle+maintenance+reserved", "idle+not_responding", "idle+power_down",
                            "idle+cloud+powering_up", "mixed+reboot_requested", "idle+new_flag"}) {
    EXPECT_EQ(plan_for(drain_of(v1::Fault::PCIE), node_in(state)).step, Step::drain) << state;
  }
  const auto rebooting = node_in("mixed+reboot_requested", "new kernel");
  EXPECT_THAT(plan_for(drain_of(v1::Fault::PCIE), rebooting).reason,
              EndsWith("; earlier reason: new kernel"));
}

TEST(PlanDrain, DropsAReasonThatSlurmLeftOnAResumedNode) {
  const auto wanted = drain_of(v1::Fault::PCIE);
  EXPECT_EQ(plan_for(wanted, node_in("idle", "preheat: gpu_slow: ...")).reason, wanted.reason());
}

TEST(PlanDrain, DoesNotKillJobsThatWaitForTheNodeToPowerUp) {
  for (const auto* state : {"allocated+powering_up", "mixed+cloud+powered_down"}) {
    EXPECT_EQ(plan_for(drain_of(v1::Fault::PCIE), node_in(state)).step, Step::wait) << state;
  }
}

TEST(PlanDrain, LeavesANodeThatSomebodyElseTookOut) {
  const auto by_hand = drain_of(v1::Fault::GPU_HANG, true);
  for (const auto* state : {"idle+drain", "mixed+drain+reboot_requested", "down", "mixed+fail",
                            "down+reboot_issued", "idle+drain+invalid_reg", "future"}) {
    EXPECT_EQ(plan_for(by_hand, node_in(state, "new fan")).step, Step::leave_out) << state;
  }
  for (const auto* state : {"idle+fail", "down+drain"}) {
    EXPECT_EQ(plan_for(by_hand, node_in(state, "preheat: pcie: x")).step, Step::leave_out);
  }
}

TEST(PlanDrain, ReplacesOurReasonButNeverWithOneThatAsksForLess) {
  const auto step = [](const v1::Drain& current, const v1::Drain& wanted) {
    return plan_for(wanted, node_in("idle+drain", current.reason())).step;
  };
  const auto lost = drain_of(v1::Fault::GPU_LOST);
  const auto slow = drain_of(v1::Fault::GPU_SLOW);
  const auto by_hand = drain_of(v1::Fault::GPU_LOST, true);
  EXPECT_EQ(step(lost, lost), Step::leave_out);
  EXPECT_EQ(step(lost, slow), Step::replace_reason);
  EXPECT_EQ(step(slow, by_hand), Step::replace_reason);
  EXPECT_EQ(step(slow, lost), Step::leave_out);
  EXPECT_EQ(step(by_hand, slow), Step::leave_out);
}

TEST(RoomUnderCap, CountsOurOwnDrainsOncePerNodeInAnyState) {
  const auto nodes = parse_node_states(
      "a|down+drain+reboot_issued|Unknown|preheat: x|y\n"
      "a|down+drain+reboot_issued|Unknown|preheat: x|y\n"
      "b|mixed+drain|2026-03-01T14:05:09|fan\nc|idle|Unknown|none\nd|idle|Unknown|none\n");
  EXPECT_EQ(nodes.at(0).reason, "preheat: x|y");
  EXPECT_EQ(format_time(nodes.at(1).reason_at.value()), "2026-03-01 14:05:09");
  v1::DrainPolicy policy;
  policy.set_max_share(0.05);
  EXPECT_EQ(room_under_cap(nodes, policy), 0) << "a small cluster may still drain one";
  EXPECT_EQ(plan_drain(drain_of(v1::Fault::PCIE), nodes[2], nodes, policy).step, Step::capped);
  policy.set_max_share(0.75);
  EXPECT_EQ(room_under_cap(nodes, policy), 2);
  policy.set_max_nodes(2);
  EXPECT_EQ(room_under_cap(nodes, policy), 1);
}

TEST(MayStepBack, OnlyWhileNobodyHasGivenAnOrder) {
  const std::string reason = "preheat: pcie: x";
  const auto before = node_in("mixed");
  EXPECT_TRUE(may_step_back(before, node_in("idle+drain", reason), reason));
  EXPECT_FALSE(may_step_back(before, node_in("mixed+drain", "new fan"), reason));
  const auto rebooting = node_in("mixed+drain+reboot_requested", reason);
  EXPECT_FALSE(may_step_back(before, rebooting, reason));
  EXPECT_TRUE(may_step_back(node_in("mixed+reboot_requested"), rebooting, reason));
}

TEST(ShouldResume, OnlyWhereThatCancelsNoOrder) {
  const auto resumes = [](const std::string& state, const char* reason = "preheat: pcie: x") {
    return should_resume(node_in(state, reason), passing_check());
  };
  for (const auto* state :
       {"idle+drain", "mixed+drain+completing", "idle+drain+maintenance+reserved",
        "idle+cloud+drain+dynamic_norm+not_responding", "idle+drain+planned+blocked"}) {
    EXPECT_TRUE(resumes(state)) << state;
  }
  for (const std::string flag :
       {"reboot_requested", "reboot_issued", "power_down", "powering_down", "powered_down",
        "power_up", "powering_up", "invalid_reg", "fail", "new_flag"}) {
    EXPECT_FALSE(resumes("idle+drain+" + flag)) << flag;
  }
  for (const auto* state : {"down", "down+drain", "unknown+drain", "future+drain", "idle+fail"}) {
    EXPECT_FALSE(resumes(state)) << state;
  }
  EXPECT_TRUE(resumes("idle+drain", "preheat: gpu_lost: x : reboot issued"));
  EXPECT_FALSE(resumes("idle+drain", "preheat (resume by hand): pcie: x"));
  EXPECT_FALSE(resumes("idle+drain", "new fan"));
}

TEST(ShouldResume, NeedsDrainingOnAndEveryGpuMeasured) {
  const auto node = node_in("idle+drain", "preheat: pcie: x");
  auto check = passing_check();
  check.mutable_drain()->set_enabled(false);
  EXPECT_FALSE(should_resume(node, check));
  check = passing_check();
  auto& second = *check.mutable_verdict()->add_findings();
  for (const auto outcome : {v1::BUSY, v1::COULD_NOT_TELL, v1::SLOW}) {
    second.set_outcome(outcome);
    EXPECT_FALSE(should_resume(node, check));
  }
  second.set_outcome(v1::PASS);
  second.set_reused(true);
  EXPECT_FALSE(should_resume(node, check));
  check.clear_verdict();
  EXPECT_FALSE(should_resume(node, check));
}

TEST(ShouldResume, ASlowGpuPassesASustainedLoadFirst) {
  auto check = passing_check();
  const auto node = node_in("idle+drain", drain_of(v1::Fault::GPU_SLOW).reason());
  EXPECT_FALSE(should_resume(node, check));
  check.set_passed_load(true);
  EXPECT_TRUE(should_resume(node, check));
}

TEST(ShouldResume, IgnoresAFaultForWhichTheSiteDoesNotDrain) {
  auto check = passing_check();
  add_fault(*check.mutable_verdict(), v1::Fault::PORT);
  EXPECT_TRUE(should_resume(node_in("idle+drain", "preheat: pcie: x"), check));
  EXPECT_FALSE(should_resume(node_in("idle+drain", "preheat: port: x"), check));
  add_fault(*check.mutable_verdict(), v1::Fault::LEFTOVER_PROCESS);
  EXPECT_FALSE(should_resume(node_in("idle+drain", "preheat: pcie: x"), check))
      << "that GPU was not measured";
}

}  // namespace
}  // namespace preheat::client
