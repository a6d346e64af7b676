/// preheat-bench: runs one verified benchmark, alone or as a rank under mpirun or srun.

#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/messages.h"
#include "kernels/check/check.h"
#include "kernels/program/device_selection.h"
#include "kernels/program/dispatch.h"
#include "kernels/program/node_result.h"
#include "kernels/program/output.h"
#include "kernels/startup/step.h"
#include "kernels/warm/compiler.h"

namespace preheat::kernels {
namespace {

struct Invocation {
  v1::BenchRequest request;
  program::Format format = program::Format::text;
  /// False after --help and --version.
  bool wants_run = false;
  /// With `serve`: no daemon launched this run, so each node's result is sent to its daemon.
  bool records = false;
  /// Kept until the ranks have met, so that only one of them reports it.
  std::exception_ptr usage_error;
};

/// How the daemon, or `preheat bench -w`, asks for a run.
Command serve_command(Invocation& invocation, std::string& json) {
  const auto serve = [&] {
    // No rank may outlive an mpirun that was killed.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    invocation.format = program::Format::events;
    if (!from_json(json, invocation.request)) {
      fail(Fault::bad_input, "the request is not a BenchRequest in JSON");
    }
    validate(invocation.request);
    invocation.wants_run = true;
    return 0;
  };
  return {.name = "serve",
          .options = {{.names = "REQUEST",
                       .value_name = "JSON",
                       .set = [&](std::string_view text) { json = text; },
                       .required = true},
                      flag("--share", "", invocation.records)},
          .action = serve};
}

/// How the daemon has one device measured for a verdict.
Command check_command() {
  return {.name = "check", .action = [] {
            auto parent = channel_to_parent();
            check::answer_measure_request(parent);
            return 0;
          }};
}

Invocation parse(int count, const char* const* arguments) {
  Invocation invocation;
  bool wants_json = false;
  std::string request_json;
  const auto accept = [&] {
    invocation.format = wants_json ? program::Format::json : program::Format::text;
    invocation.wants_run = true;
    return 0;
  };
  Command command{.name = "preheat-bench",
                  .help = "Verified benchmarks of GPUs and CPUs, alone or under mpirun or srun",
                  .options = {flag("--json", "Print the result as JSON", wants_json)},
                  .subcommands = benchmark_commands(invocation.request, accept)};
  command.subcommands.push_back(serve_command(invocation, request_json));
  command.subcommands.push_back(check_command());
  try {
    std::ignore = run_command_line(command, count, arguments);
  } catch (const Error&) {
    invocation.usage_error = std::current_exception();
  }
  return invocation;
}

ExitStatus run_rank(const Invocation& invocation, mpi::Team& team, const run::StartupTimes& times,
                    v1::BenchResult& result) {
  const program::Output output(invocation.format, team.rank() == 0);
  try {
    team.together([&] {
      if (invocation.usage_error) std::rethrow_exception(invocation.usage_error);
    });
    const auto progress = [&](const std::string& line) { output.progress(line); };
    const auto open_device = [&] {
      return program::select_device(invocation.request, team, times);
    };
    const auto announce = [&](const v1::BenchEvent& event) { output.announce(event); };
    result = program::run_requested({invocation.request, team, progress, open_device, announce});
    return output.result(result);
  } catch (const mpi::TeamError& error) {
    return output.error(error);
  }
}

struct Outcome {
  int rank = 0;
  ExitStatus status = ExitStatus::good;
  /// Empty when the run failed.
  v1::BenchResult result;
};

/// MPI has ended when this returns.
Outcome run_in_team(const Invocation& invocation, run::StartupTimes times) {
  const auto joining = std::chrono::steady_clock::now();
  auto team = mpi::Team::join(/*lowest_latency=*/invocation.request.benchmark() == v1::ALLREDUCE);
  if (team.uses_mpi()) times[run::Phase::mpi] = std::chrono::steady_clock::now() - joining;
  try {
    Outcome outcome{.rank = team.rank()};
    outcome.status = run_rank(invocation, team, times, outcome.result);
    return outcome;
  } catch (const std::exception& error) {
    if (team.size() == 1) throw;
    // This rank alone knows, and the others may be waiting for it.
    team.abort(program::Output(program::Format::text, /*prints=*/true).error(error));
  }
}

int run_main(int count, const char* const* arguments) {
  // These children inherit their parent's launcher variables, and must not join its ranks.
  if (const std::string_view role = count == 2 ? arguments[1] : "";
      role == "compile" || role == "startup-step") {
    auto parent = channel_to_parent();
    if (role == "compile") warm::serve_compiles(parent);
    startup::serve_step(parent);
    return 0;
  }
  run::StartupTimes times;
  times[run::Phase::process] = run::process_age();
  const auto invocation = parse(count, arguments);
  if (!invocation.wants_run && !invocation.usage_error) return 0;

  const auto outcome = run_in_team(invocation, times);
  if (invocation.format != program::Format::events || invocation.records)
    program::record_node_result(outcome.result, outcome.rank);
  return static_cast<int>(outcome.status);
}

std::atomic<bool> has_finished = false;

/// A library that gives up calls exit(1), which must not pass for a wrong answer.
void correct_exit_status(int status, void* /*unused*/) {
  if (has_finished || status != static_cast<int>(ExitStatus::finding)) return;
  std::_Exit(static_cast<int>(ExitStatus::could_not_tell));
}

}  // namespace
}  // namespace preheat::kernels

int main(int count, char** arguments) {
  on_exit(preheat::kernels::correct_exit_status, nullptr);
  const int status = preheat::run_program(
      "preheat-bench", [&] { return preheat::kernels::run_main(count, arguments); });
  preheat::kernels::has_finished = true;
  return status;
}
