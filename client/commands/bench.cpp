#include <csignal>

#include "client/commands/commands.h"
#include "client/fleet/spread_run.h"
#include "client/rpc/connection.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/summary.h"
#include "common/units.h"

namespace preheat::client {
namespace {

struct BenchArguments {
  v1::RunBenchmarkRequest request;
  SpreadRun spread;
  Printer printer;
};

int run_across_nodes(BenchArguments& arguments) {
  if (arguments.request.request().benchmark() == v1::STARTUP) {
    fail(Fault::bad_input, "startup measures one node; run it there");
  }
  const auto result = arguments.spread.run(arguments.request.request(), arguments.request.ranks());
  arguments.printer.print(result, summarize);
  const bool is_good =
      result.verified() && result.stragglers().empty() && result.link_survey().faults().empty();
  return static_cast<int>(is_good ? ExitStatus::good : ExitStatus::finding);
}

int run_benchmark(BenchArguments& arguments) {
  if (arguments.spread.is_wanted()) return run_across_nodes(arguments);
  // Dying closes the socket, on which the daemon ends every rank. A shell has a background job
  // ignore the signal.
  std::signal(SIGINT, SIG_DFL);
  v1::RunBenchmarkResponse response;
  connect_to_this_node().stream(arguments.request, response, Deadline::max(), [&] {
    if (response.has_progress()) remark(response.progress());
  });
  if (!response.has_result()) fail(Fault::unavailable, "the daemon sent no result");
  arguments.printer.print(response.result(), summarize);
  return static_cast<int>(response.result().verified() ? ExitStatus::good : ExitStatus::finding);
}

}  // namespace

Command bench_command() {
  const auto arguments = std::make_shared<BenchArguments>();
  return {.name = "bench",
          .help = "Run a verified benchmark through the daemon, or with -w across nodes",
          .options = arguments->spread.with_options(
              {{"--ranks", "N", "MPI ranks on each node. Default: one for each GPU, where known",
                [arguments](auto text) { arguments->request.set_ranks(parse_positive(text)); }},
               arguments->printer.option()}),
          .subcommands = benchmark_commands(*arguments->request.mutable_request(),
                                            [arguments] { return run_benchmark(*arguments); })};
}

}  // namespace preheat::client
