#include "client/launch/private_daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "client/output/printer.h"
#include "common/digest.h"
#include "common/installation.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

std::optional<Connection> try_connecting(const fs::path& run_directory) {
  try {
    return Connection::local(run_directory);
  } catch (const NoDaemon&) {
    return std::nullopt;
  }
}

std::string last_line_of(const fs::path& file) {
  const auto text = try_read_file(file).value_or("");
  const auto lines = split(text, "\n");
  return lines.empty() ? "its log is empty" : std::string(lines.back());
}

Launch daemon_launch(const fs::path& run_directory, const Descriptor& log) {
  Launch launch{.arguments = {sibling_program("preheatd"), "--private", "--run-dir", run_directory},
                .environment = current_environment(),
                .errors = log.get(),
                .dies_with_thread = false};
  if (const auto config = environment_variable("PREHEAT_CONFIG"); !config.empty()) {
    launch.arguments.insert(launch.arguments.end(), {"--config", config});
  }
  return launch;
}

/// Differs between configurations. A file counts by its content, wherever it is.
std::string config_fingerprint() {
  const auto named = environment_variable("PREHEAT_CONFIG");
  const auto file = named.empty() ? system_config_file : fs::path(named);
  std::error_code error;
  const bool is_plain = fs::file_size(file, error) <= mebibyte;
  const auto content = is_plain ? try_read_file(file) : std::nullopt;
  return fmt::format("{}-{:x}", named.empty() ? "system" : "named",
                     digest(content.value_or(file.string())));
}

/// Holds the private daemon's pid, its start time and its configuration's fingerprint.
fs::path start_record(const fs::path& run_directory) { return run_directory / ".started"; }

void record_start(const fs::path& run_directory, pid_t daemon, const std::string& fingerprint) {
  const auto ticks = facts_of_process(daemon).value_or(ProcessFacts()).start_ticks;
  replace_file(start_record(run_directory), fmt::format("{} {} {}\n", daemon, ticks, fingerprint),
               0600, Durability::process_crash);
}

/// The private daemon, if one runs there with another configuration than it would get now.
std::optional<pid_t> outdated_daemon(const fs::path& run_directory) {
  if (!why_directory_is_unsafe(run_directory).empty()) return std::nullopt;
  const auto record = try_read_file(start_record(run_directory)).value_or("");
  const auto fields = split(record, " \n");
  if (fields.size() != 3 || fields[2] == config_fingerprint()) return std::nullopt;
  const auto pid = parse_number<pid_t>(fields[0]).value_or(0);
  const auto facts = facts_of_process(pid);
  if (!facts || facts->ended || std::to_string(facts->start_ticks) != fields[1])
    return std::nullopt;
  return pid;
}

/// Whether it was told to stop.
bool stop_unless_in_use(pid_t daemon, const fs::path& run_directory) {
  const auto connection = try_connecting(run_directory);
  if (!connection) return false;
  const auto jobs = connection->call<v1::GetStatusResponse>(v1::GetStatusRequest(), after(5s))
                        .status()
                        .running_jobs();
  if (jobs == 0) return kill(daemon, SIGTERM) == 0;
  print_notice(fmt::format(
      "PREHEAT_CONFIG has changed, but your preheatd keeps its old settings while it has {}",
      counted(jobs, "running job")));
  return false;
}

bool has_system_daemon() {
  const auto exists = [](const fs::path& path) {
    std::error_code ignored;
    return fs::exists(path, ignored);
  };
  constexpr std::array prefixes{"/etc", "/lib", "/usr/lib", "/usr/local/lib"};
  return exists(system_run_directory) || std::ranges::any_of(prefixes, [&](const char* prefix) {
           return exists(fs::path(prefix) / "systemd/system/preheatd.service");
         });
}

Connection start_daemon(const fs::path& run_directory) {
  if (run_directory == system_run_directory) throw NoDaemon("the system's preheatd is not running");
  make_own_directory(run_directory, 0700);
  const auto deadline = after(8s);
  const auto pause = [&] {
    if (Clock::now() >= deadline)
      fail(Fault::unavailable, "a private preheatd did not start in time");
    std::this_thread::sleep_for(5ms);
  };
  // Of the ranks that get here together, one starts the daemon and the others wait for it.
  const auto turn = open_file(run_directory / ".start.lock", O_RDWR | O_CREAT | O_NOFOLLOW);
  while (flock(turn.get(), LOCK_EX | LOCK_NB) != 0) pause();

  if (const auto old = outdated_daemon(run_directory);
      old && stop_unless_in_use(*old, run_directory)) {
    while (outdated_daemon(run_directory)) pause();
  }

  const auto log_file = run_directory / "preheatd.log";
  std::optional<Process> daemon;
  for (;; pause()) {
    if (auto connection = try_connecting(run_directory)) {
      if (daemon) daemon->detach();
      return std::move(*connection);
    }
    if (daemon && !daemon->wait(Clock::now())) continue;
    // A daemon that is exiting holds the directories a moment longer.
    if (const auto last_line = last_line_of(log_file);
        daemon &&
        (last_line.find("another preheatd") == std::string::npos || Clock::now() + 4s > deadline)) {
      fail(Fault::unavailable, "{}", last_line);
    }
    const auto log = open_file(log_file, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW);
    const auto fingerprint = config_fingerprint();
    daemon.emplace(daemon_launch(run_directory, log));
    record_start(run_directory, daemon->pid(), fingerprint);
  }
}

Connection connect_or_start(bool follows_config) {
  const auto directories = run_directories();
  const auto& own = directories.back();
  for (const auto& directory : directories) {
    // Before connecting, since another rank may be stopping that daemon.
    if (follows_config && directory == own && outdated_daemon(own)) break;
    if (auto connection = try_connecting(directory)) return std::move(*connection);
  }
  return start_daemon(own);
}

}  // namespace

Connection connect_or_start_daemon() { return connect_or_start(/*follows_config=*/true); }

Connection connect_or_start_for_lone_user() {
  // A site may have given its daemon another run directory.
  if (geteuid() == 0 || has_system_daemon() || belongs_to_another_user(run_directories().back()))
    return connect_to_this_node();
  return connect_or_start(!environment_variable("PREHEAT_CONFIG").empty());
}

}  // namespace preheat::client
