/// Slurm's configuration: where it is, whether the controller runs with it, and its requeueing.
#pragma once

#include "client/doctor/examination.h"

namespace preheat::client::doctor {

/// Fills in `known.slurm`: from slurm.conf, which is what slurmd reads, or else from the
/// controller.
[[nodiscard]] Findings examine_slurm(Known& known);

/// The keys that the controller has otherwise than the file.
[[nodiscard]] std::vector<std::string> differences(const internal::SlurmOptions& file,
                                                   const internal::SlurmOptions& running);

/// The finding on a topic that needs Slurm's options, when there are none.
[[nodiscard]] Finding without_options(const Known& known, Topic about);

[[nodiscard]] Findings judge_requeue(const Known& known);

/// Where the hooks look for Slurm's commands, unless their script sets a PATH.
inline constexpr std::string_view hook_path = "/usr/local/bin:/usr/bin:/opt/slurm/bin";
inline constexpr std::string_view then_reconfigure =
    "in slurm.conf, and then: scontrol reconfigure";

}  // namespace preheat::client::doctor
