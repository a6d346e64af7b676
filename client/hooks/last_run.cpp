#include "client/hooks/last_run.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// A marker has the time 0 until a task touches it.
void make_marker(const fs::path& path) {
  if (mkfifo(path.c_str(), 0600) != 0) return;
  const std::array<timespec, 2> never{};
  utimensat(AT_FDCWD, path.c_str(), never.data(), 0);
  chmod(path.c_str(), 0622);
}

/// 0 for a file that does not exist.
double modified_at(const fs::path& path) {
  struct stat facts {};
  if (lstat(path.c_str(), &facts) != 0) return 0;
  return static_cast<double>(facts.st_mtim.tv_sec) +
         1e-9 * static_cast<double>(facts.st_mtim.tv_nsec);
}

}  // namespace

void record_run(const fs::path& run_directory, std::string_view hook,
                std::string_view failure) noexcept {
  fs::path draft;
  try {
    const auto directory = run_directory / "hooks";
    make_own_directory(directory, 0755);
    if (hook == "prolog") {
      for (const bool succeeded : {true, false}) {
        make_marker(task_prolog_marker(run_directory, succeeded));
      }
    }
    // The hooks of several jobs run at once, so each thread has its own draft.
    draft = directory / fmt::format(".{}.{}", hook, syscall(SYS_gettid));
    const auto file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    write_all(file.get(), printable(failure), draft);
    fchmod(file.get(), 0644);
    fs::rename(draft, directory / hook);
  } catch (const std::exception&) {
    unlink(draft.c_str());
  }
}

std::optional<LastRun> read_last_run(const fs::path& run_directory, std::string_view hook) {
  const auto directory = run_directory / "hooks";
  if (!why_directory_is_unsafe(directory).empty()) return std::nullopt;
  LastRun run;
  if (hook == "task-prolog") {
    const auto succeeded = modified_at(task_prolog_marker(run_directory, true));
    const auto failed = modified_at(task_prolog_marker(run_directory, false));
    run = {std::max(succeeded, failed),
           failed > succeeded ? "the task could not reach its caches" : ""};
  } else {
    run = {modified_at(directory / hook), try_read_file(directory / hook).value_or("")};
  }
  return run.unix_seconds > 0 ? std::optional(run) : std::nullopt;
}

}  // namespace preheat::client
