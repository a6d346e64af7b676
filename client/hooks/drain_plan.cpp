#include "client/hooks/drain_plan.h"

#include <algorithm>

#include <fmt/core.h>

#include "client/fleet/faults.h"
#include "common/checks/drain_causes.h"
#include "common/checks/findings.h"

namespace preheat::client {
namespace {

/// The cause comes first, since `sinfo -R` shows only 20 characters.
std::string drain_reason(const v1::Fault& fault) {
  auto reason = fmt::format("{}{}: {}", needs_operator(fault) ? by_hand_prefix : resumable_prefix,
                            name_of(fault.cause()), printable(fault.reason(), 300));
  if (fault.repeated()) reason += "; failed again within a week";
  if (fault.next_step() != v1::Fault::NEXT_STEP_UNSPECIFIED) {
    reason += "; next step: " + checks::describe(fault.next_step());
  }
  if (!fault.serial().empty()) reason += "; serial " + printable(fault.serial(), 40);
  std::ranges::replace(reason, '"', '\'');  // scontrol takes it for a quote.
  return reason;
}

bool should_replace_reason(const v1::Drain& wanted, const NodeState& node) {
  const auto current = own_drain(node);
  // Setting the drain flag would clear a FAIL, and a node that is down is the administrator's.
  if (!current || current->resume_by_hand() || node.has("fail") || node.has("down")) return false;
  // The reason is what remembers that a slow GPU still has to pass a sustained load.
  return wanted.resume_by_hand() ||
         (wanted.cause() != current->cause() && current->cause() != v1::Fault::GPU_SLOW);
}

bool allows_resume(const v1::Finding& finding, v1::Fault::Cause drained_for,
                   const v1::DrainPolicy& policy) {
  const auto matters = [&](v1::Fault::Cause cause) {
    return cause == drained_for || checks::is_chosen(cause, policy);
  };
  if (finding.component().kind() == v1::Component::PORT && !matters(v1::Fault::PORT)) return true;
  if (std::ranges::any_of(finding.faults(), matters, &v1::Fault::cause)) return false;
  if (finding.outcome() == v1::PASS) return finding.has_component() || !finding.reused();
  // With a fault for which the site does not drain. A busy GPU was not measured at all.
  return !finding.faults().empty() && finding.outcome() != v1::BUSY;
}

}  // namespace

std::optional<v1::Drain> drain_for(const v1::Verdict& verdict, const v1::DrainPolicy& policy) {
  if (!policy.enabled()) return std::nullopt;
  auto faults = confirmed_faults(verdict);
  std::erase_if(faults, [&](const auto& each) { return !checks::is_chosen(each.cause(), policy); });
  if (faults.empty()) return std::nullopt;
  const auto& named = *std::ranges::max_element(faults, {}, needs_operator);
  v1::Drain drain;
  drain.set_cause(named.cause());
  drain.set_resume_by_hand(needs_operator(named));
  drain.set_reason(drain_reason(named));
  if (faults.size() > 1) *drain.mutable_reason() += "; " + counted(faults.size() - 1, "more fault");
  return drain;
}

DrainPlan plan_drain(const v1::Drain& wanted, const NodeState& node,
                     std::span<const NodeState> cluster, const v1::DrainPolicy& policy) {
  using Step = DrainPlan::Step;
  const bool jobs_wait_for_power = (node.has("allocated") || node.has("mixed")) &&
                                   (node.has("powering_up") || node.has("powered_down"));
  if (node.is_out()) {
    if (jobs_wait_for_power || !should_replace_reason(wanted, node)) return {Step::leave_out, ""};
    return {Step::replace_reason, wanted.reason()};
  }
  if (jobs_wait_for_power) return {Step::wait, ""};
  if (room_under_cap(cluster, policy) <= 0) return {Step::capped, ""};
  // A node in service has a reason while it waits for a reboot. A drain cannot leave it in place.
  // Any other is out of date: Slurm 24.11 without accounting never clears one.
  const bool keeps_reason = node.is_in_transition() && !node.reason.empty();
  return {Step::drain, wanted.reason() + (keeps_reason ? "; earlier reason: " + node.reason : "")};
}

long room_under_cap(std::span<const NodeState> cluster, const v1::DrainPolicy& policy) {
  const auto share =
      static_cast<long>(policy.max_share() * static_cast<double>(cluster.size()) + 1e-9);
  const long cap = policy.max_nodes() > 0 ? policy.max_nodes() : std::max(1L, share);
  return cap - std::ranges::count_if(
                   cluster, [](const NodeState& node) { return own_drain(node).has_value(); });
}

bool may_step_back(const NodeState& before, const NodeState& now, const std::string& reason) {
  return now.reason == trim(reason) && !now.has("fail") && !now.has("down") &&
         now.is_in_transition() == before.is_in_transition();
}

bool may_resume(const NodeState& node) {
  const auto drain = own_drain(node);
  return drain && !drain->resume_by_hand() && is_only_drained(node);
}

bool should_resume(const NodeState& node, const v1::CheckSlurmNodeResponse& check) {
  if (!check.drain().enabled() || !may_resume(node)) return false;
  const auto cause = own_drain(node)->cause();
  if (cause == v1::Fault::GPU_SLOW && !check.passed_load()) return false;
  const auto& findings = check.verdict().findings();
  return !findings.empty() && std::ranges::all_of(findings, [&](const v1::Finding& finding) {
    return allows_resume(finding, cause, check.drain());
  });
}

}  // namespace preheat::client
