#include "client/hooks/task_prolog.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "client/hooks/heterogeneous_job.h"
#include "client/hooks/last_run.h"
#include "client/launch/fallback_directory.h"
#include "client/launch/job_variables.h"
#include "client/launch/python_cache.h"
#include "common/error.h"
#include "common/feature_switches.h"
#include "common/run_directory.h"
#include "common/slurm/run_files.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// Old releases of Slurm cut a longer line in two, and obey the second half as well.
constexpr std::size_t longest_line = 4000;

fs::path file_of_this_job(const fs::path& run_directory, const char* extension) {
  const auto id = local_job_id(run_directory, current_environment());
  return id.empty() ? fs::path() : jobs_directory(run_directory) / (id + extension);
}

/// Without directories when the daemon has prepared none for this job.
v1::JobEnvironment read_job_environment(const fs::path& run_directory) {
  v1::JobEnvironment job;
  const auto file = try_read_file(file_of_this_job(run_directory, ".offer"));
  if (!file || !job.ParseFromString(*file)) return {};
  const bool is_disabled = FeatureSwitches(run_directory).is_off(Feature::caches);
  return is_disabled && !job.user_directory().empty() ? v1::JobEnvironment() : job;
}

/// A container that lacks the run directory lacks it on every node, so its ranks are alike.
void fall_back(const fs::path& run_directory, Environment& environment) {
  const auto prologs_file = file_of_this_job(run_directory, ".slurm");
  if (prologs_file.empty() || access(run_directory.c_str(), F_OK) != 0) return;
  // Its time tells the runs of a requeued job apart. A full run directory has no such file.
  struct stat facts {};
  stat(prologs_file.c_str(), &facts);
  const auto instance = facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec;
  const auto path = fallback_path(environment.at("SLURM_JOB_ID"), instance);
  use_fallback_directory(make_fallback_directory(path), environment);
}

}  // namespace

std::string task_prolog_lines(const Environment& before, const Environment& after) {
  std::string lines;
  const auto add = [&](const std::string& line) {
    if (printable(line, longest_line) == line) lines += line + "\n";
  };
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) add("unset " + name);
  }
  for (const auto& [name, value] : after) {
    if (!before.contains(name) || before.at(name) != value)
      add(fmt::format("export {}={}", name, value));
  }
  return lines;
}

int run_task_prolog() noexcept {
  // Slurm gives a task prolog no time-out.
  std::signal(SIGALRM, [](int) { _exit(0); });
  alarm(2);
  try {
    const auto environment = current_environment();
    const auto named = environment_variable("PREHEAT_RUN_DIR");
    const fs::path run_directory = named.empty() ? system_run_directory : fs::path(named);
    auto job = read_job_environment(run_directory);
    // A container may lack the caches' mount.
    const bool is_reachable = access(fs::path(job.notes_file()).parent_path().c_str(), W_OK) == 0;
    const bool succeeded = is_reachable || job.notes_file().empty();
    if (!succeeded && !is_on(environment, "PREHEAT_DISABLE")) {
      utimensat(AT_FDCWD, unreachable_marker(run_directory, job.job_id()).c_str(), nullptr,
                AT_SYMLINK_NOFOLLOW);
    }
    if (!succeeded) job.Clear();
    if (const auto components = component_ids(environment); !components.empty()) {
      use_common_job_directory(job, components.front());
    }
    auto applied = apply_job_environment(job, environment);
    try {
      if (needs_fallback_directory(job, environment)) fall_back(run_directory, applied.environment);
      install_python_startup(applied.environment);
    } catch (const std::exception& error) {
      applied.warnings.push_back(printable(error.what()));
    }
    auto lines = task_prolog_lines(environment, applied.environment);
    if (value_of(environment, "SLURM_PROCID") == "0") {
      for (const auto& warning : applied.warnings) lines += "print preheat: " + warning + "\n";
    }
    write_all(STDOUT_FILENO, lines, "the output");
    if (environment.contains("SLURMD_NODENAME")) record_task_prolog_run(run_directory, succeeded);
    append_notes(job, applied.notes);
    // Slurm does not tell the prolog.
    if (const auto name = printable(value_of(environment, "SLURM_JOB_NAME"), 100); !name.empty())
      append_notes(job, "NAME " + name + "\n");
    if (const auto index = value_of(environment, "SLURM_ARRAY_TASK_ID"); !index.empty()) {
      const auto task = value_of(environment, "SLURM_ARRAY_JOB_ID") + "_" + index;
      append_notes(job, "ARRAY_TASK " + printable(task, 100) + "\n");
    }
  } catch (const std::exception&) {
    // The task starts with what it has.
  }
  return 0;
}

}  // namespace preheat::client
