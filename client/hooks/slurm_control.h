/// Queries, drains and resumes this node, through Slurm's own commands.
#pragma once

#include <string>
#include <vector>

#include "client/hooks/drain_plan.h"
#include "common/process.h"

namespace preheat::client {

/// Every method throws when Slurm fails or times out.
class SlurmControl {
 public:
  /// The node's name is Slurm's, from the hook's environment.
  explicit SlurmControl(Deadline deadline);

  [[nodiscard]] NodeState own_state() const;
  [[nodiscard]] unsigned own_gres_gpus() const;
  [[nodiscard]] std::vector<std::string> own_jobs() const;

  /// Whether the node is out of service now: false when the cap is reached. Somebody else's reason
  /// is never overwritten.
  [[nodiscard]] bool drain(const v1::Verdict& verdict, const v1::DrainPolicy& policy) const;
  void resume() const;

 private:
  [[nodiscard]] std::string run(std::vector<std::string> arguments) const;
  [[nodiscard]] std::vector<NodeState> cluster() const;
  [[nodiscard]] NodeState find_self(const std::vector<NodeState>& nodes) const;

  std::string node_;
  Deadline deadline_;
};

}  // namespace preheat::client
