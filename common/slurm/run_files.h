/// Files in the run directory through which Slurm's hooks inform the daemon.
#pragma once

#include <optional>
#include <string>

#include "common/file.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat {

[[nodiscard]] inline fs::path slurm_setup_file(const fs::path& run_directory) {
  return run_directory / "slurm-setup";
}

/// Nothing until a hook has run under Slurm, or if other users can change the directory.
[[nodiscard]] std::optional<internal::SlurmSetup> read_slurm_setup(const fs::path& run_directory);

/// A FIFO of the job's user, with the time 0. A task that cannot reach its caches touches it.
[[nodiscard]] inline fs::path unreachable_marker(const fs::path& run_directory,
                                                 const std::string& job_id) {
  return run_directory / "hooks" / (job_id + ".unreachable");
}

}  // namespace preheat
