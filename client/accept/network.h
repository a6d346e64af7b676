/// The parts of an acceptance run that span nodes: links, the all-reduce, and links between GPUs.
#pragma once

#include <functional>

#include "client/accept/floors.h"
#include "client/fleet/node_state.h"

namespace preheat::client {

/// Skips those parts on a node where Slurm would not start them now.
void skip_unless_schedulable(NodeRecord& record, const NodeState& state, bool has_reservation);

struct NetworkRunner {
  /// Runs a benchmark on these nodes, which have this many GPUs each. Throws Error.
  std::function<v1::BenchResult(const std::vector<std::string>& hosts, const v1::BenchRequest&,
                                unsigned gpus)>
      run;
  std::function<void(const std::string&)> progress;
  std::function<bool()> is_interrupted;
  /// The all-reduce uses the hosts' memory, even on nodes with GPUs.
  bool on_host = false;
};

/// Runs them among the nodes of each hardware. A run that finds something slow is repeated, and
/// only what every run finds counts.
void test_network(std::span<NodeRecord> records, const Criteria& criteria,
                  const NetworkRunner& runner);

}  // namespace preheat::client
