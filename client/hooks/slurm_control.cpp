#include "client/hooks/slurm_control.h"

#include <thread>

#include "client/fleet/slurm.h"
#include "client/hooks/watchdog.h"
#include "common/digest.h"
#include "common/error.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client {

v1::RecordDrainRequest report_on(const NodeState& node, v1::RecordDrainRequest::Action action) {
  v1::RecordDrainRequest report;
  report.set_action(action);
  if (auto drain = own_drain(node)) *report.mutable_drain() = std::move(*drain);
  return report;
}

SlurmControl::SlurmControl(internal::SlurmSetup setup, Deadline deadline)
    : setup_(std::move(setup)),
      node_(environment_variable("SLURMD_NODENAME")),
      deadline_(deadline) {
  if (node_.empty()) node_ = setup_.node_name();
  if (node_.empty()) node_ = short_host_name();
}

std::string SlurmControl::run(std::vector<std::string> arguments) const {
  const bool is_named = !environment_variable("SLURM_CONF").empty();
  return ask_slurm(std::move(arguments), deadline_,
                   fmt::format("{}:{}", setup_.search_path(), hook_path),
                   is_named ? "" : setup_.conf_file());
}

std::vector<NodeState> SlurmControl::cluster() const {
  return parse_node_states(run(node_state_query()));
}

NodeState SlurmControl::find_self(const std::vector<NodeState>& nodes) const {
  const auto self = std::ranges::find(nodes, node_, &NodeState::name);
  if (self == nodes.end()) fail(Fault::unavailable, "{} is in no partition of Slurm's", node_);
  return *self;
}

NodeState SlurmControl::own_state() const {
  auto query = node_state_query();
  query.push_back("--nodes=" + node_);
  return find_self(parse_node_states(run(std::move(query))));
}

unsigned SlurmControl::own_gres_gpus() const {
  const auto lines =
      run({"sinfo", "--all", "--noheader", "--Node", "--nodes", node_, "--format", "%G"});
  return count_gres_gpus(lines.substr(0, lines.find('\n')));
}

std::vector<std::string> SlurmControl::own_jobs() const {
  const auto lines = run({"squeue", "--all", "--noheader", "--nodelist", node_, "--states",
                          "CONFIGURING,RUNNING,SUSPENDED,STOPPED,COMPLETING", "--format", "%A"});
  const auto ids = split(lines, " \n");
  return {ids.begin(), ids.end()};
}

void SlurmControl::resume() const {
  static_cast<void>(run({"scontrol", "update", "NodeName=" + node_, "State=UNDRAIN"}));
}

SlurmControl::Drained SlurmControl::drain(const v1::Drain& wanted,
                                          const v1::DrainPolicy& policy) const {
  using Step = DrainPlan::Step;
  for (int attempt = 0; attempt < 3; ++attempt) {
    auto nodes = cluster();
    const auto before = find_self(nodes);
    const auto [step, reason] = plan_drain(wanted, before, nodes, policy);
    if (step == Step::capped) break;
    if (step == Step::leave_out || step == Step::wait) return {report_on(before), before.is_out()};
    static_cast<void>(
        run({"scontrol", "update", "NodeName=" + node_, "State=DRAIN", "Reason=" + reason}));
    nodes = cluster();
    const auto now = find_self(nodes);
    if (step == Step::replace_reason) return {report_on(now), true};
    // The nodes of one job all get here together, and each saw room. Whoever sees too many now
    // steps back, so those that stay are never more than the cap.
    if (room_under_cap(nodes, policy) >= 0 || !may_step_back(before, now, reason)) {
      log_from_hook(fmt::format("drained {}: {}", node_, reason));
      return {report_on(now, v1::RecordDrainRequest::DRAINED), true};
    }
    resume();
    std::this_thread::sleep_for(std::chrono::milliseconds(random_number() % 1500));
  }
  log_from_hook(fmt::format("{} is not drained, since the cap on drained nodes is reached: {}",
                            node_, wanted.reason()));
  return {report_on({}, v1::RecordDrainRequest::CAPPED), false};
}

}  // namespace preheat::client
