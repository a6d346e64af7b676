/// Queries, drains and resumes this node, through Slurm's own commands.
#pragma once

#include <string>
#include <vector>

#include "client/hooks/drain_plan.h"
#include "common/process.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat::client {

/// Tells the daemon whether preheat has the node drained.
[[nodiscard]] v1::RecordDrainRequest report_on(const NodeState& node,
                                               v1::RecordDrainRequest::Action action = {});

/// Every method throws when Slurm fails or times out.
class SlurmControl {
 public:
  /// The node's name is Slurm's, from the hook's environment.
  SlurmControl(internal::SlurmSetup setup, Deadline deadline);

  [[nodiscard]] NodeState own_state() const;
  [[nodiscard]] unsigned own_gres_gpus() const;
  [[nodiscard]] std::vector<std::string> own_jobs() const;

  struct Drained {
    /// For the daemon.
    v1::RecordDrainRequest report;
    /// False when the cap is reached, or the drain has to wait.
    bool is_out = false;
  };
  [[nodiscard]] Drained drain(const v1::Drain& wanted, const v1::DrainPolicy& policy) const;
  /// Clears the drain flag alone. Slurm's RESUME would also cancel a reboot, a DOWN or a FAIL that
  /// an administrator has ordered since the state was read.
  void resume() const;

 private:
  [[nodiscard]] std::string run(std::vector<std::string> arguments) const;
  [[nodiscard]] std::vector<NodeState> cluster() const;
  [[nodiscard]] NodeState find_self(const std::vector<NodeState>& nodes) const;

  internal::SlurmSetup setup_;
  std::string node_;
  Deadline deadline_;
};

}  // namespace preheat::client
