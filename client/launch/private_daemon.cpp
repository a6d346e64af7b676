#include "client/launch/private_daemon.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <thread>

#include "common/installation.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/text.h"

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
    daemon.emplace(daemon_launch(run_directory, log));
  }
}

}  // namespace

Connection connect_or_start_daemon() {
  try {
    return connect_to_this_node();
  } catch (const NoDaemon&) {
    return start_daemon(run_directories().back());
  }
}

}  // namespace preheat::client
