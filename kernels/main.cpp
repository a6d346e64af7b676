/// preheat-bench: runs one verified benchmark, alone or as a rank under mpirun or srun.

#include <sys/prctl.h>

#include <csignal>

#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/messages.h"
#include "kernels/check/check.h"
#include "kernels/run/benchmark.h"
#include "kernels/run/hand_over.h"
#include "kernels/run/output.h"
#include "kernels/startup/scenarios.h"
#include "kernels/startup/trial.h"
#include "kernels/warm/compiler.h"

namespace preheat::kernels {
namespace {

struct Invocation {
  v1::BenchRequest request;
  Format format = Format::text;
  /// False after --help and --version.
  bool wants_run = false;
  /// With `serve`: no daemon launched this run, so the nodes' daemons have yet to hear of it.
  bool shares = false;
  /// Kept until the ranks have met, so that only one of them reports it.
  std::exception_ptr mistake;
};

/// How the daemon, or `preheat bench -w`, asks for a run.
Command serve_command(Invocation& invocation, std::string& json) {
  const auto serve = [&] {
    // No rank may outlive an mpirun that was killed.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    invocation.format = Format::events;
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
                      flag("--share", "", invocation.shares)},
          .action = serve};
}

/// How the daemon has one device measured for a verdict.
Command check_command() {
  return {.name = "check", .action = [] {
            auto parent = channel_to_parent();
            answer_measure_request(parent);
            return 0;
          }};
}

Invocation parse(int count, const char* const* arguments) {
  Invocation invocation;
  bool wants_json = false;
  std::string request_json;
  const auto accept = [&] {
    invocation.format = wants_json ? Format::json : Format::text;
    invocation.wants_run = true;
    return 0;
  };
  Command program{.name = "preheat-bench",
                  .help = "Verified benchmarks of GPUs and CPUs, alone or under mpirun or srun",
                  .options = {flag("--json", "Print the result as JSON", wants_json)},
                  .subcommands = benchmark_commands(invocation.request, accept)};
  program.subcommands.push_back(serve_command(invocation, request_json));
  program.subcommands.push_back(check_command());
  try {
    std::ignore = run_command_line(program, count, arguments);
  } catch (const Error&) {
    invocation.mistake = std::current_exception();
  }
  return invocation;
}

ExitStatus run_rank(const Invocation& invocation, Team& team, const StartupTimes& startup,
                    v1::BenchResult& result) {
  const Output output(invocation.format, team.rank() == 0);
  try {
    team.together([&] {
      if (invocation.mistake) std::rethrow_exception(invocation.mistake);
    });
    const auto progress = [&](const std::string& line) { output.progress(line); };
    result = invocation.request.benchmark() == v1::STARTUP
                 ? run_startup(invocation.request, team, progress)
                 : run_benchmark(invocation.request, team, startup, progress);
    return output.result(result);
  } catch (const TeamError& error) {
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
Outcome run_in_team(const Invocation& invocation, StartupTimes startup) {
  const auto joining = std::chrono::steady_clock::now();
  auto team = Team::join();
  if (team.uses_mpi()) startup[Phase::mpi] = std::chrono::steady_clock::now() - joining;
  try {
    Outcome outcome{.rank = team.rank()};
    outcome.status = run_rank(invocation, team, startup, outcome.result);
    return outcome;
  } catch (const std::exception& error) {
    if (team.size() == 1) throw;
    // This rank alone knows, and the others may be waiting for it.
    team.abort(Output(Format::text, /*speaks=*/true).error(error));
  }
}

int run(int count, const char* const* arguments) {
  // These children inherit their parent's launcher variables, and must not join its ranks.
  if (const std::string_view role = count == 2 ? arguments[1] : "";
      role == "compile" || role == "trial") {
    auto parent = channel_to_parent();
    if (role == "compile") serve_compiles(parent);
    answer_trial(parent);
    return 0;
  }
  StartupTimes startup;
  startup[Phase::process] = process_age();
  const auto invocation = parse(count, arguments);
  if (!invocation.wants_run && !invocation.mistake) return 0;

  const auto outcome = run_in_team(invocation, startup);
  if (invocation.format != Format::events || invocation.shares)
    hand_over_share(outcome.result, outcome.rank);
  return static_cast<int>(outcome.status);
}

}  // namespace
}  // namespace preheat::kernels

int main(int count, char** arguments) {
  return preheat::run_program("preheat-bench",
                              [&] { return preheat::kernels::run(count, arguments); });
}
