/// The nodes that a command is about: `-w`, `-p` and `--all-nodes`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/fleet/node_state.h"
#include "common/command_line.h"

namespace preheat::client {

struct PartitionNode {
  std::string partition;
  NodeState node;
};

/// Lines of NODE|PARTITION|STATE.
[[nodiscard]] std::vector<PartitionNode> parse_partition_nodes(std::string_view sinfo);

/// The nodes of these partitions, or of all if none is named; each once, in the order of `known`.
/// Throws Fault::bad_input for a partition that has no nodes.
[[nodiscard]] std::vector<NodeState> nodes_in(const std::vector<std::string>& partitions,
                                              const std::vector<PartitionNode>& known);

class NodeSelection {
 public:
  enum class Purpose {
    /// Nodes are selected whatever their state. With `-w`, `-p` narrows the list.
    call,
    /// Slurm's nodes are selected only if they can run a job. The list of `-w` is taken as it is.
    job,
  };

  explicit NodeSelection(Purpose purpose) : purpose_(purpose) {}

  /// Appends the three options. The selection must outlive the parsing.
  void add_options(std::vector<Command::Option>& options);

  [[nodiscard]] bool is_named() const { return hosts_ || !listed_.empty() || needs_slurm(); }
  [[nodiscard]] const std::vector<std::string>& partitions() const { return partitions_; }
  /// Empty unless nodes were named. The first call may ask Slurm, so it must not race with another.
  [[nodiscard]] const std::vector<std::string>& hosts() const;
  void set_hosts(std::vector<std::string> hosts) { hosts_ = std::move(hosts); }

 private:
  [[nodiscard]] bool needs_slurm() const { return wants_all_ || !partitions_.empty(); }
  [[nodiscard]] std::vector<std::string> select() const;

  Purpose purpose_;
  std::vector<std::string> listed_;
  std::vector<std::string> partitions_;
  bool wants_all_ = false;
  mutable std::optional<std::vector<std::string>> hosts_;
};

}  // namespace preheat::client
