#include "daemon/cache/agent/job_processes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <ctime>

#include <fmt/core.h>

#include "common/process.h"
#include "common/text.h"
#include "common/units.h"
#include "daemon/cache/agent/gpu_use.h"
#include "daemon/cache/model/command_digest.h"

namespace preheat::daemon::cache {
namespace {

constexpr std::string_view nul("\0", 1);

struct OwnProcess {
  JobProcess facts;
  pid_t parent = 0;
  std::string job;
};

std::string read_proc(pid_t pid, std::string_view name) {
  return try_read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
}

double number_in(std::span<const std::string_view> fields, std::size_t index) {
  if (index >= fields.size()) return 0;
  return static_cast<double>(parse_number<std::uint64_t>(fields[index]).value_or(0));
}

/// Nothing for another user's process, or a thread of the kernel.
std::optional<OwnProcess> read_own_process(pid_t pid, Clock::time_point boot) {
  struct stat owner {};
  if (stat(fmt::format("/proc/{}", pid).c_str(), &owner) != 0 || owner.st_uid != geteuid())
    return std::nullopt;
  const auto status = read_proc(pid, "stat");
  // The fields after the name, which may hold anything. proc(5) numbers the first of them 3.
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  const auto field = [&](std::size_t number) { return number_in(fields, number - 3); };
  constexpr std::uint64_t kernel_thread_flag = 0x200000;
  if (fields.empty() || (static_cast<std::uint64_t>(field(9)) & kernel_thread_flag) != 0)
    return std::nullopt;
  const double tick = 1.0 / static_cast<double>(sysconf(_SC_CLK_TCK));
  const auto since_boot = std::chrono::duration_cast<Clock::duration>(Seconds(field(22) * tick));
  OwnProcess process{.facts = {.pid = pid,
                               .started_at = boot + since_boot,
                               .cpu_seconds = (field(14) + field(15)) * tick,
                               .children_cpu_seconds = (field(16) + field(17)) * tick},
                     .parent = static_cast<pid_t>(field(4))};
  const auto assignment = fmt::format("{}=", job_variable);
  const auto environment = read_proc(pid, "environ");
  for (const auto variable : split(environment, nul)) {
    if (variable.starts_with(assignment)) process.job = variable.substr(assignment.size());
  }
  return process;
}

/// Zero where the kernel keeps no such figures.
double queued_seconds_of(pid_t pid) {
  double nanoseconds = 0;
  for (const auto& thread : names_in(fmt::format("/proc/{}/task", pid))) {
    const auto text = read_proc(pid, fmt::format("task/{}/schedstat", thread));
    nanoseconds += number_in(split(text, " "), 1);
  }
  return nanoseconds / 1e9;
}

}  // namespace

ProcessesByJob read_job_processes() {
  timespec uptime{};
  clock_gettime(CLOCK_BOOTTIME, &uptime);
  const auto boot =
      Clock::now() - std::chrono::seconds(uptime.tv_sec) - std::chrono::nanoseconds(uptime.tv_nsec);
  std::map<pid_t, OwnProcess> own;
  for (const pid_t pid : all_processes()) {
    if (auto process = read_own_process(pid, boot)) own.emplace(pid, *std::move(process));
  }
  ProcessesByJob jobs;
  for (auto& [pid, process] : own) {
    // A process that sets its title overwrites its environment. Reused pids could form a ring.
    const auto* named = &process;
    for (int depth = 0; depth < 32 && named->job.empty() && own.contains(named->parent); ++depth)
      named = &own.at(named->parent);
    if (named->job.empty()) continue;
    const auto arguments = read_proc(pid, "cmdline");
    process.facts.command = command_digest(split(arguments, nul));
    process.facts.queued_seconds = queued_seconds_of(pid);
    jobs[named->job].push_back(process.facts);
  }
  return jobs;
}

}  // namespace preheat::daemon::cache
