/// Each hook's last run and its outcome, kept in `<run dir>/hooks` for `preheat doctor`.
///
/// A hook that runs as root writes a file with its name. The file's time is that of the run, and it
/// is empty unless the run failed. The task prolog runs as the job's user, so it may only touch one
/// of two FIFOs that the prolog made. A FIFO cannot fill the file system, and is never opened.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>

#include "common/file.h"

namespace preheat::client {

struct LastRun {
  double unix_seconds = 0;
  /// Empty when the hook succeeded.
  std::string failure;
};

[[nodiscard]] inline fs::path task_prolog_marker(const fs::path& run_directory, bool succeeded) {
  return run_directory / "hooks" / (succeeded ? "task-prolog.ok" : "task-prolog.failed");
}

/// For a hook that runs as root, by the name of its script. Errors are ignored.
void record_run(const fs::path& run_directory, std::string_view hook,
                std::string_view failure) noexcept;

/// Errors are ignored, as in a container that lacks the directory.
inline void record_task_prolog_run(const fs::path& run_directory, bool succeeded) {
  utimensat(AT_FDCWD, task_prolog_marker(run_directory, succeeded).c_str(), nullptr,
            AT_SYMLINK_NOFOLLOW);
}

/// Nothing if the hook has not run, or if other users can change the directory. Any user can fake
/// a run of the task prolog.
[[nodiscard]] std::optional<LastRun> read_last_run(const fs::path& run_directory,
                                                   std::string_view hook);

}  // namespace preheat::client
