#include "client/hooks/slurm_control.h"

#include <thread>

#include "client/fleet/slurm.h"
#include "client/hooks/watchdog.h"
#include "common/digest.h"
#include "common/error.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client {

SlurmControl::SlurmControl(Deadline deadline)
    : node_(environment_variable("SLURMD_NODENAME")), deadline_(deadline) {
  if (node_.empty()) node_ = short_host_name();
}

std::string SlurmControl::run(std::vector<std::string> arguments) const {
  // Slurm gives its hooks no PATH. A site's script can set one.
  return ask_slurm(std::move(arguments), deadline_, "/usr/local/bin:/usr/bin:/opt/slurm/bin");
}

std::vector<NodeState> SlurmControl::cluster() const {
  return parse_nodes(
      run({"sinfo", "--all", "--noheader", "--Node", "--format", std::string(node_format)}));
}

NodeState SlurmControl::find_self(const std::vector<NodeState>& nodes) const {
  const auto self = std::ranges::find(nodes, node_, &NodeState::name);
  if (self == nodes.end()) fail(Fault::unavailable, "{} is in no partition of Slurm's", node_);
  return *self;
}

NodeState SlurmControl::own_state() const {
  return find_self(parse_nodes(run({"sinfo", "--all", "--noheader", "--Node", "--nodes", node_,
                                    "--format", std::string(node_format)})));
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
  static_cast<void>(run({"scontrol", "update", "NodeName=" + node_, "State=RESUME"}));
}

bool SlurmControl::drain(const v1::Verdict& verdict, const v1::DrainPolicy& policy) const {
  const auto reason = drain_reason(verdict);
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto before = cluster();
    const auto self = find_self(before);
    // Only a fault that needs an operator replaces a reason, and only one of our own.
    const bool escalates = may_resume(self) && !may_resume({.is_drained = true, .reason = reason});
    if (self.is_out && !escalates) return true;
    if (!self.is_out && room_under_cap(before, policy) <= 0) break;
    static_cast<void>(
        run({"scontrol", "update", "NodeName=" + node_, "State=DRAIN", "Reason=" + reason}));
    // The nodes of one job all get here together, and each saw room. Whoever sees too many now
    // steps back, so those that stay are never more than the cap.
    if (escalates || room_under_cap(cluster(), policy) >= 0) {
      log_from_hook(fmt::format("drained {}: {}", node_, reason));
      return true;
    }
    resume();
    std::this_thread::sleep_for(std::chrono::milliseconds(random_number() % 1500));
  }
  log_from_hook(fmt::format("{} is not drained, since the cap on drained nodes is reached: {}",
                            node_, verdict.reason()));
  return false;
}

}  // namespace preheat::client
