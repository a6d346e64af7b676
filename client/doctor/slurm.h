/// Slurm's configuration: where it is, whether the controller uses it, and how it requeues jobs.
#pragma once

#include "client/doctor/node_facts.h"
#include "common/slurm/commands.h"
#include "common/slurm/conf.h"

namespace preheat::client::doctor {

/// Fills in `known.slurm`: from slurm.conf, which is what slurmd reads, or else from the
/// controller.
[[nodiscard]] Findings diagnose_slurm(NodeFacts& known);

/// Our own PATH, and then where the hooks look for Slurm's commands.
[[nodiscard]] std::string slurm_search_path();

/// A ReadFiles for Slurm's files. Throws like read_untrusted.
[[nodiscard]] std::map<fs::path, std::string> read_slurm_files(const fs::path& path);

/// The keys whose values differ between the file and the running controller.
[[nodiscard]] std::vector<std::string> differences(const internal::SlurmOptions& file,
                                                   const internal::SlurmOptions& running);

/// The finding on a topic that needs Slurm's options, when there are none.
[[nodiscard]] Finding without_options(const NodeFacts& known, Topic about);

[[nodiscard]] Findings judge_requeue(const NodeFacts& known);

inline constexpr std::string_view then_reconfigure =
    "in slurm.conf, and then: scontrol reconfigure";

}  // namespace preheat::client::doctor
