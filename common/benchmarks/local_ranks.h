/// How ranks are launched on one node, by the daemon and by the doctor that tests it.
#pragma once

#include "common/process.h"

namespace preheat {

/// Whether the daemon passes this variable on to its children. These say where programs and
/// libraries are, which GPUs to use, and how MPI and NCCL are tuned.
[[nodiscard]] bool is_inherited(std::string_view variable);

[[nodiscard]] bool is_nccl_setting(std::string_view variable);

/// Only those variables, with a PATH and a plain locale.
[[nodiscard]] Environment inherited_environment(Environment environment);

/// Puts a command under mpirun. `scratch` is a directory for MPI's files.
[[nodiscard]] Launch under_mpirun(Launch rank, const fs::path& mpirun, unsigned ranks,
                                  const fs::path& scratch);

}  // namespace preheat
