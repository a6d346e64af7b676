#include "client/doctor/daemon.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "client/doctor/untrusted_paths.h"
#include "client/rpc/connection.h"
#include "common/benchmarks/local_ranks.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic daemon_topic{"daemon"};
constexpr std::string_view see_log = "journalctl -u preheatd";

/// This comes from the kernel, so it works for a frozen daemon too.
void describe_listener(const fs::path& run_directory, internal::DaemonFacts& daemon) {
  const auto address = socket_address(run_directory);
  const Descriptor link(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      getsockopt(link.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return;
  }
  daemon.set_uid(peer.uid);
  daemon.set_pid(peer.pid);
  if (peer.uid != 0 && peer.uid != geteuid()) return;
  const auto arguments = try_read_file(fmt::format("/proc/{}/cmdline", peer.pid)).value_or("");
  if (arguments.starts_with('/'))
    daemon.set_program(printable(arguments.substr(0, arguments.find('\0'))));
  const auto variables = try_read_file(fmt::format("/proc/{}/environ", peer.pid)).value_or("");
  for (const auto assignment : split(variables, std::string_view("\0", 1))) {
    const auto name = assignment.substr(0, assignment.find('='));
    if (name == assignment || !is_inherited(name)) continue;
    (*daemon.mutable_environment())[printable(name)] =
        printable(assignment.substr(name.size() + 1), assignment.size());
  }
}

/// False when nothing listens there.
bool ask(const fs::path& run_directory, Deadline deadline, internal::DaemonFacts& daemon) {
  try {
    *daemon.mutable_status() = Connection::local(run_directory)
                                   .call<v1::GetStatusResponse>(v1::GetStatusRequest(), deadline)
                                   .status();
  } catch (const NoDaemon&) {
    return false;
  } catch (const Error& error) {
    daemon.set_error(printable(error.what()));
  }
  daemon.set_listens(true);
  daemon.set_started_at(time_of_last_change(socket_path(run_directory)));
  describe_listener(run_directory, daemon);
  return true;
}

Finding judge_absence(const NodeFacts& known, uid_t caller) {
  const auto& daemon = known.daemon();
  const auto absence = "no preheatd is running at " + daemon.run_dir();
  const auto start = fmt::format("systemctl enable --now preheatd; if it stops again: {}", see_log);
  switch (known.slurm().role()) {
    case v1::DoctorReport::COMPUTE_NODE:
      return daemon_topic.fault(absence + ", so jobs get no caches and no check", start);
    case v1::DoctorReport::LOGIN_NODE: return daemon_topic.skipped("only compute nodes need one");
    case v1::DoctorReport::WITHOUT_SLURM:
      if (caller == 0 || daemon.is_named() || known.config().has_file()) {
        return daemon_topic.fault(absence, start);
      }
      return daemon_topic.skipped("none is running; preheat run starts a private one");
    default: return daemon_topic.could_not_tell(absence + ", and this may be a login node", start);
  }
}

/// Some problems end with their own fix, after a semicolon.
Finding judge_problem(std::string_view problem) {
  // The jump may have corrected the clock, and an operator cannot undo it.
  if (problem.starts_with("the clock jumped")) return daemon_topic.ok(problem);
  if (problem.starts_with("not reloaded")) {
    return daemon_topic.fault(problem,
                              "correct the file and reload, or: systemctl restart preheatd");
  }
  if (const auto end = problem.find("; "); end != std::string_view::npos) {
    return daemon_topic.fault(problem.substr(0, end), problem.substr(end + 2));
  }
  return daemon_topic.fault(problem,
                            fmt::format("check that the daemon's directories have room and can be "
                                        "written; {} has more",
                                        see_log));
}

std::string describe(const internal::DaemonFacts& daemon) {
  const auto& status = daemon.status();
  auto text =
      fmt::format("preheatd {} responds at {}; metrics are {}", status.version(),
                  daemon.is_private() ? "your own run directory" : daemon.run_dir(),
                  status.metrics_address().empty() ? "off" : "on " + status.metrics_address());
  if (status.disabled().empty()) return text;
  return text + "; off until preheat enable: " +
         join(std::vector(status.disabled().begin(), status.disabled().end()), ", ");
}

}  // namespace

bool is_about_devices(std::string_view problem) {
  if (problem.starts_with("Slurm's")) return false;
  return std::ranges::any_of(split("GPU,MIG,AMD,the devices", ","), [&](auto word) {
    return problem.substr(0, problem.find('/')).find(word) != std::string_view::npos;
  });
}

Findings diagnose_daemon(NodeFacts& known) {
  auto& daemon = *known.mutable_daemon();
  const auto named = environment_variable("PREHEAT_RUN_DIR");
  const auto directory = fs::absolute(named.empty() ? known.config().run_dir() : named);
  daemon.set_run_dir(printable(directory.string()));
  daemon.set_is_named(!named.empty());
  daemon.set_problem(printable(why_directory_is_unsafe(directory)));
  if (!daemon.problem().empty() || ask(directory, deadline_of(known), daemon)) return {};
  if (named.empty() && geteuid() != 0) {
    daemon.set_is_private(ask(private_run_directory(geteuid()), deadline_of(known), daemon));
  }
  return {};
}

Findings judge_daemon(const NodeFacts& known, uid_t caller, std::string_view version) {
  const auto& daemon = known.daemon();
  if (!daemon.problem().empty()) {
    return {
        daemon_topic.fault(fmt::format("cannot use {}: {}", daemon.run_dir(), daemon.problem()),
                           "let only the daemon's user change it and the directories above it")};
  }
  if (!daemon.listens() || (daemon.is_private() && is_compute_node(known))) {
    return {judge_absence(known, caller)};
  }
  const auto restart =
      daemon.uid() == 0 ? std::string(restart_daemon) : "stop it and start it again";
  if (!daemon.has_status()) {
    return {daemon_topic.fault(daemon.pid() == 0
                                   ? daemon.error()
                                   : fmt::format("{} (pid {})", daemon.error(), daemon.pid()),
                               fmt::format("{}; for the cause: {}", restart, see_log))};
  }
  Findings findings;
  if (daemon.uid() != 0 && is_compute_node(known)) {
    findings.push_back(daemon_topic.fault(
        fmt::format("preheatd runs as uid {}, and so cannot serve Slurm's hooks", daemon.uid()),
        "run it as root"));
  }
  if (daemon.status().version() != version) {
    findings.push_back(
        daemon_topic.fault(fmt::format("preheatd {} is running, and this preheat is {}",
                                       daemon.status().version(), version),
                           restart));
  }
  for (const auto& problem : daemon.status().problems()) {
    if (!is_about_devices(problem)) findings.push_back(judge_problem(problem));
  }
  if (findings.empty()) findings.push_back(daemon_topic.ok(describe(daemon)));
  return findings;
}

}  // namespace preheat::client::doctor
