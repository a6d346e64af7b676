/// The run directory, which holds a daemon's sockets and the files of its jobs.
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include <string>

#include "common/file.h"

namespace preheat {

inline const fs::path system_run_directory = "/run/preheat";
inline const fs::path system_config_file = "/etc/preheat/preheat.toml";

/// For a daemon that serves one user. It is the same on every node, which $XDG_RUNTIME_DIR and
/// $TMPDIR are not inside a job.
[[nodiscard]] fs::path private_run_directory(uid_t uid);

[[nodiscard]] fs::path socket_path(const fs::path& run_directory);
/// Throws Fault::bad_input when the path is too long for a unix socket.
[[nodiscard]] sockaddr_un socket_address(const fs::path& run_directory);

/// Holds two files for each Slurm job: the prolog's `<id>.slurm`, and the daemon's `<id>.offer`,
/// the job environment that the task prolog reads. The epilog removes both.
[[nodiscard]] inline fs::path jobs_directory(const fs::path& run_directory) {
  return run_directory / "jobs";
}

/// Why somebody other than root or this user could change what `path` leads to, or else nothing.
/// Where the path does not exist yet, the part that does is judged.
[[nodiscard]] std::string why_directory_is_unsafe(const fs::path& path);

/// False for a path that does not exist.
[[nodiscard]] bool belongs_to_another_user(const fs::path& path);

/// Makes a directory of our own, and its parents, unless somebody else could control it.
void make_own_directory(const fs::path& path, mode_t mode);

/// This node's host name, up to the first dot.
[[nodiscard]] std::string short_host_name();

}  // namespace preheat
