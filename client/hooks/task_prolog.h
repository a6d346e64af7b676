/// Slurm's TaskProlog. It makes no RPC: it reads the job environment from a file.
#pragma once

#include <string>

#include "common/process.h"

namespace preheat::client {

/// The `export` and `unset` lines that turn one environment into the other. A variable that could
/// not be one line for Slurm is left as it is.
[[nodiscard]] std::string task_prolog_lines(const Environment& before, const Environment& after);

/// Prints those lines for this task. Always 0, since anything else would fail the task.
[[nodiscard]] int run_task_prolog() noexcept;

}  // namespace preheat::client
