#include "client/hooks/task_prolog.h"

#include <unistd.h>

#include <csignal>

#include "client/hooks/last_run.h"
#include "client/launch/job_variables.h"
#include "common/error.h"
#include "common/feature_switches.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// Old releases of Slurm cut a longer line in two, and obey the second half as well.
constexpr std::size_t longest_line = 4000;

/// Empty when the daemon has prepared none for this job.
v1::JobEnvironment read_job_environment(const fs::path& run_directory) {
  const auto id = parse_number<std::uint32_t>(environment_variable("SLURM_JOB_ID"));
  if (!id || FeatureSwitches(run_directory).is_off(Feature::caches)) return {};
  v1::JobEnvironment job;
  const auto file = try_read_file(jobs_directory(run_directory) / fmt::format("{}.offer", *id));
  return file && job.ParseFromString(*file) ? job : v1::JobEnvironment();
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
    if (!is_reachable) job.Clear();
    const auto applied = apply_job_environment(job, environment);
    write_all(STDOUT_FILENO, task_prolog_lines(environment, applied.environment), "the output");
    if (environment.contains("SLURMD_NODENAME")) record_task_prolog_run(run_directory, succeeded);
    append_notes(job, applied.notes);
  } catch (const std::exception&) {
    // The task starts with what it has.
  }
  return 0;
}

}  // namespace preheat::client
