#include "client/hooks/hooks.h"

#include <unistd.h>

#include <csignal>

#include "client/hooks/last_run.h"
#include "client/hooks/slurm_control.h"
#include "client/hooks/slurm_setup.h"
#include "client/hooks/watchdog.h"
#include "client/launch/fallback_directory.h"
#include "client/rpc/connection.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

/// A daemon that has not even said how long it needs by then counts as hung.
constexpr auto first_response_timeout = 1500ms;
constexpr auto slurm_timeout = 15s;

std::uint32_t number_from(const char* variable) {
  const auto number = parse_number<std::uint32_t>(environment_variable(variable));
  if (!number) fail(Fault::bad_input, "{} is not set; Slurm runs this command", variable);
  return *number;
}

v1::SlurmJob job_from_environment() {
  const auto text = [](const char* variable) {
    return printable(environment_variable(variable), 8000);
  };
  v1::SlurmJob job;
  job.set_id(std::to_string(number_from("SLURM_JOB_ID")));
  job.set_uid(number_from("SLURM_JOB_UID"));
  job.set_gid(number_from("SLURM_JOB_GID"));
  job.set_user(text("SLURM_JOB_USER"));
  job.set_partition(text("SLURM_JOB_PARTITION"));
  job.set_nodes(text("SLURM_NODELIST"));
  job.mutable_gpus()->set_gres_indices(text("SLURM_JOB_GPUS"));
  const auto cuda = text("CUDA_VISIBLE_DEVICES");
  job.mutable_gpus()->set_visible_devices(cuda.empty() ? text("ROCR_VISIBLE_DEVICES") : cuda);
  return job;
}

fs::path job_file(const std::string& id, const char* extension) {
  return jobs_directory(run_directories().front()) / (id + extension);
}

/// It stays open until the hook exits, since closing it would take a tenth of the hook's time.
const Connection& this_node() {
  static const RemoteCalls calls;
  static const auto daemon = Connection::local(run_directories().front());
  return daemon;
}

void log_fault(const v1::Verdict& verdict) {
  if (verdict.blame() != v1::BLAME_UNSPECIFIED) log_from_hook(verdict.reason());
}

/// What was done in Slurm stands, whether or not the daemon hears of it.
void tell_daemon(const Connection& daemon, const v1::RecordDrainRequest& report) {
  try {
    static_cast<void>(daemon.call<v1::RecordDrainResponse>(report, after(first_response_timeout)));
  } catch (const Error& error) {
    log_from_hook(fmt::format("the node's state in Slurm is not recorded: {}", error.what()));
  }
}

v1::RecordDrainRequest drain_or_resume(const SlurmControl& slurm, const NodeState& before,
                                       const v1::CheckSlurmNodeResponse& check) {
  log_fault(check.verdict());
  if (const auto wanted = drain_for(check.verdict(), check.drain())) {
    return slurm.drain(*wanted, check.drain()).report;
  }
  // During the check, a prolog may have drained the node or an administrator taken it over.
  const auto now = slurm.own_state();
  if (now.reason != before.reason || !should_resume(now, check)) return report_on(now);
  slurm.resume();
  log_from_hook("resumed this node, whose devices pass again");
  return report_on({}, v1::RecordDrainRequest::RESUMED);
}

/// Only Slurm's runs are recorded, so that one by hand does not hide a hook that Slurm never calls.
void record_if_run_by_slurm(std::string_view hook, std::string_view failure) {
  if (environment_variable("SLURMD_NODENAME").empty()) return;
  record_run(run_directories().front(), hook, failure);
}

/// Runs a hook's body under a watchdog, logs any failure, records the outcome, and exits.
int guarded(std::string_view hook, const std::string& consequence, Clock::duration time_limit,
            const std::function<int(Watchdog&)>& body) noexcept {
  std::signal(SIGPIPE, SIG_IGN);
  const auto report_failure = [hook](const std::string& message) {
    log_from_hook(message);
    record_if_run_by_slurm(hook, message);
  };
  int status = 0;
  try {
    Watchdog watchdog(after(time_limit), consequence + ": preheatd does not respond",
                      report_failure);
    try {
      status = body(watchdog);
      record_if_run_by_slurm(hook, "");
    } catch (const std::exception& error) {
      report_failure(consequence + ": " + error.what());
    }
  } catch (const std::exception&) {
    // The watchdog's thread could not be started.
  }
  std::fflush(stdout);
  _exit(status);
}

/// The first is the batch script's or salloc's wait status, and the second the highest of any step.
bool job_has_failed() {
  const auto is_set = [](const char* variable) {
    return parse_number<std::uint32_t>(environment_variable(variable)).value_or(0) != 0;
  };
  return is_set("SLURM_JOB_EXIT_CODE") || is_set("SLURM_JOB_DERIVED_EC");
}

/// The tasks of a heterogeneous job name theirs by its first component, which may still run here.
void remove_this_jobs_fallback_directories() {
  const auto uid = parse_number<uid_t>(environment_variable("SLURM_JOB_UID"));
  const auto gid = parse_number<gid_t>(environment_variable("SLURM_JOB_GID"));
  for (const char* variable : {"SLURM_JOB_ID", "SLURM_HET_JOB_ID"}) {
    const auto id = environment_variable(variable);
    if (uid && gid && parse_number<std::uint32_t>(id) && !fs::exists(job_file(id, ".slurm"))) {
      remove_fallback_directories(id, *uid, *gid);
    }
  }
}

std::string this_job() { return "job " + printable(environment_variable("SLURM_JOB_ID"), 20); }

}  // namespace

int run_prolog() noexcept {
  const auto consequence = this_job() + " starts without preheat";
  return guarded("prolog", consequence, first_response_timeout, [&](Watchdog& watchdog) {
    v1::StartSlurmJobRequest request;
    const auto& job = *request.mutable_job() = job_from_environment();
    const auto run_directory = run_directories().front();
    make_own_directory(jobs_directory(run_directory), 0755);
    fs::remove(job_file(job.id(), ".offer"));  // From before a requeue.
    const auto setup = ensure_slurm_setup(run_directory, !job.gpus().gres_indices().empty(), [&] {
      watchdog.reset(after(prolog_slurmd_timeout + first_response_timeout),
                     consequence + ": Slurm's files cannot be read");
    });
    watchdog.reset(after(first_response_timeout), consequence + ": preheatd does not respond");
    // Only now, since the daemon soon takes a file without a call for a prolog that it has missed.
    replace_file(job_file(job.id(), ".slurm"), job.SerializeAsString(), 0600,
                 Durability::process_crash);

    v1::StartSlurmJobResponse response;
    const auto& daemon = this_node();
    daemon.stream(request, response, Deadline::max(), [&] {
      watchdog.reset(after(Seconds(response.expected_seconds()) + first_response_timeout),
                     consequence + ": preheatd timed out");
    });
    log_fault(response.verdict());
    const auto wanted = drain_for(response.verdict(), response.drain());
    if (!wanted) return 0;
    watchdog.reset(after(slurm_timeout + 2s),
                   this_job() + " starts on a faulty node: Slurm does not respond");
    auto [report, is_out] =
        SlurmControl(setup, after(slurm_timeout)).drain(*wanted, response.drain());
    if (is_out) report.set_job_id(job.id());
    tell_daemon(daemon, report);
    if (!is_out) return 0;
    fmt::print("drained\n");
    return 1;
  });
}

int run_epilog() noexcept {
  return guarded("epilog", "the end of " + this_job() + " is recorded later", 5s, [](Watchdog&) {
    v1::FinishJobRequest request;
    request.set_job_id(std::to_string(number_from("SLURM_JOB_ID")));
    request.set_failed(job_has_failed());
    // First, since their absence tells a daemon that is not running that the job is over.
    fs::remove(job_file(request.job_id(), ".offer"));
    const bool prolog_ran = fs::remove(job_file(request.job_id(), ".slurm"));
    remove_this_jobs_fallback_directories();
    if (!prolog_ran) return 0;
    try {
      static_cast<void>(this_node().call<v1::FinishJobResponse>(request, Deadline::max()));
    } catch (const Error& error) {
      if (error.fault() != Fault::not_found) throw;
    }
    return 0;
  });
}

int run_health_check() noexcept {
  // Slurm kills the program after a minute.
  return guarded("health-check", "the health check is skipped", 55s, [](Watchdog&) {
    const auto began = Clock::now();
    const auto run_directory = run_directories().front();
    const SlurmControl slurm(refresh_slurm_setup(run_directory), began + 53s);
    const auto& daemon = this_node();
    const auto asked_at = Clock::now();
    v1::CheckSlurmNodeRequest request;
    for (const auto& id : slurm.own_jobs()) request.add_job_ids(id);
    request.set_gres_count(slurm.own_gres_gpus());
    const auto node = slurm.own_state();
    if (may_resume(node)) {
      request.set_fresh(true);
      request.set_sustained_load(own_drain(node)->cause() == v1::Fault::GPU_SLOW);
    }
    request.set_age_seconds(seconds_since(asked_at));

    const auto response = daemon.call<v1::CheckSlurmNodeResponse>(request, began + 45s);
    tell_daemon(daemon, drain_or_resume(slurm, node, response));
    return 0;
  });
}

}  // namespace preheat::client
