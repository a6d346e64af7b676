/// Learns from slurmd what the daemon needs to know of Slurm, and leaves it in the run directory.
///
/// The hooks do this, since slurmd starts them. `slurmd -G` sets up cgroups, which the daemon's
/// sandbox forbids.
#pragma once

#include <chrono>
#include <functional>

#include "common/file.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat::client {

/// The longest that a prolog waits for `slurmd -G`.
inline constexpr std::chrono::seconds prolog_slurmd_timeout{5};

/// For the health check, which slurmd also runs when it starts. Reads Slurm's files anew, and asks
/// slurmd for the GPUs' order unless it is known. Failures are logged.
[[nodiscard]] internal::SlurmSetup refresh_slurm_setup(const fs::path& run_directory);

/// For the prolog. It only compares a few time stamps, unless slurmd or gres.conf has changed since
/// the last hook. Then it calls `before_waiting` first. Failures are logged.
[[nodiscard]] internal::SlurmSetup ensure_slurm_setup(const fs::path& run_directory,
                                                      bool needs_gpu_order,
                                                      const std::function<void()>& before_waiting);

}  // namespace preheat::client
