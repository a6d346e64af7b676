/// Runs a benchmark on the nodes that a command line selects, as the caller. No daemon takes part.
#pragma once

#include "client/fleet/multi_node_launch.h"
#include "client/fleet/node_selection.h"

namespace preheat::client {

class MultiNodeRun {
 public:
  /// A command's own options, then those of the nodes and the launch. This must outlive the
  /// parsing.
  [[nodiscard]] std::vector<Command::Option> with_options(std::vector<Command::Option> options);

  /// Throws when an option of the launch was given without nodes.
  [[nodiscard]] bool is_wanted() const;

  [[nodiscard]] const std::vector<std::string>& hosts() const { return nodes_.hosts(); }
  void set_hosts(std::vector<std::string> hosts) { nodes_.set_hosts(std::move(hosts)); }

  [[nodiscard]] bool uses_slurm() const;
  [[nodiscard]] bool has_reservation() const;
  /// Throws now what run() would throw for an option that the launcher does not take.
  void require_fitting_options() const;
  /// Such as --partition=debug.
  void add_slurm_option(std::string option) { plan_.slurm_options.push_back(std::move(option)); }
  /// The default of --wait.
  void limit_wait(std::chrono::seconds limit) {
    plan_.queue_limit = plan_.queue_limit.value_or(limit);
  }

  /// An interrupt ends the ranks and gives the allocation back.
  [[nodiscard]] v1::BenchResult run(const v1::BenchRequest& request, unsigned ranks_per_node);

 private:
  [[nodiscard]] Launch plan_launch(const v1::BenchRequest& request) const;

  NodeSelection nodes_{NodeSelection::Purpose::job};
  MultiNodePlan plan_;
  std::string launcher_;
  bool has_options_ = false;
};

}  // namespace preheat::client
