/// Runs Slurm's commands.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/deadline.h"

namespace preheat {

/// Slurm gives its hooks no PATH. They look here for its commands, after a PATH that their script
/// sets.
inline constexpr std::string_view hook_path = "/usr/local/bin:/usr/bin:/opt/slurm/bin";

/// What one of Slurm's commands prints. It is looked for on the PATH, and then in `after_path`.
/// Without `conf_file` it finds slurm.conf by itself. Its failure is thrown with Slurm's words.
[[nodiscard]] std::string ask_slurm(std::vector<std::string> arguments, Deadline deadline,
                                    const std::string& after_path = "",
                                    const std::string& conf_file = "");

}  // namespace preheat
