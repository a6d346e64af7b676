/// The empty directory of a job that spans nodes, on a node that cannot give it managed caches.
/// The tools' own defaults may be warm there while the other nodes start empty, and the job's ranks
/// could then hang.
#pragma once

#include <sys/types.h>

#include <string_view>

#include "common/file.h"

namespace preheat::client {

/// For the calling user: in /tmp, or in /var/tmp or /dev/shm if that is full or runs no programs.
/// `slurm_job` is empty outside Slurm. `instance` tells apart the runs of a requeued job, and those
/// of `preheat run`.
[[nodiscard]] fs::path fallback_path(std::string_view slurm_job, std::uint64_t instance);

[[nodiscard]] bool is_in_fallback_directory(std::string_view path);

/// Makes the directory, unless another task of the job has. Returns another if a different user
/// has taken the name.
[[nodiscard]] fs::path make_fallback_directory(std::string path);

/// For the epilog. Removes all of the job's directories, with no more rights than its user has.
void remove_fallback_directories(std::string_view slurm_job, uid_t uid, gid_t gid);

}  // namespace preheat::client
