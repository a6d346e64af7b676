/// The slurmd that runs on this node, and how it was started.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/process.h"

namespace preheat {

struct SlurmdProcess {
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;
};

struct SlurmAncestor {
  /// Absent unless slurmd started this process.
  std::optional<SlurmdProcess> slurmd;
  /// slurmstepd did, so this process may see only one job's GPUs.
  bool is_in_job = false;
};

/// Looks only at this process's ancestors, which is quick.
[[nodiscard]] SlurmAncestor find_slurm_ancestor();
/// Looks at all processes, for root's oldest slurmd under this host name.
[[nodiscard]] std::optional<SlurmdProcess> find_running_slurmd();

struct SlurmdCommand {
  /// Empty when it cannot be told.
  fs::path program;
  /// Without the program.
  std::vector<std::string> arguments;
  /// Empty when the caller may not read it.
  Environment environment;

  /// The value of an option such as "-f" or "--conf", in any of getopt's spellings.
  [[nodiscard]] std::optional<std::string> option(std::string_view name) const;
  /// The slurm.conf that its options or its environment name. Empty when they name none.
  [[nodiscard]] fs::path conf_file() const;
  /// Where its installation keeps Slurm's commands, and then the usual places.
  [[nodiscard]] std::string search_path() const;
  /// `slurmd -G` for the same node.
  [[nodiscard]] Launch gres_query(const fs::path& conf_file, const std::string& node) const;
};

[[nodiscard]] SlurmdCommand read_command(const SlurmdProcess& slurmd);

/// The first slurm.conf in one of the usual places, since Slurm's own default is compiled in. Empty
/// when there is none.
[[nodiscard]] fs::path find_default_slurm_conf(const std::string& search_path);

}  // namespace preheat
