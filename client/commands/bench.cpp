#include <csignal>

#include "client/commands/commands.h"
#include "client/fleet/multi_node_run.h"
#include "client/report/scaling.h"
#include "client/rpc/connection.h"
#include "common/benchmarks/definition.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/summary.h"
#include "common/units.h"

namespace preheat::client {
namespace {

struct BenchArguments {
  v1::RunBenchmarkRequest request;
  MultiNodeRun multi_node;
  Printer printer;
};

int run_across_nodes(BenchArguments& arguments) {
  const auto& request = arguments.request.request();
  const auto& definition = definition_of(request);
  if (definition.ranks() == RankCount::one) {
    fail(Fault::bad_input, "{} measures one node; run it there", name_of(request.benchmark()));
  }
  const auto result = arguments.multi_node.run(request, arguments.request.ranks());
  arguments.printer.print(result, summarize);
  return static_cast<int>(has_finding(result) ? ExitStatus::finding : ExitStatus::good);
}

int run_benchmark(BenchArguments& arguments) {
  if (arguments.multi_node.is_wanted()) return run_across_nodes(arguments);
  // When this process dies, the socket closes and the daemon ends every rank. A shell starts
  // background jobs with SIGINT ignored.
  std::signal(SIGINT, SIG_DFL);
  v1::RunBenchmarkResponse response;
  connect_to_this_node().stream(arguments.request, response, Deadline::max(), [&] {
    if (response.has_progress()) print_notice(response.progress());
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
          .options = arguments->multi_node.with_options(
              {{"--ranks", "N", "MPI ranks on each node. Default: one for each GPU, where known",
                [arguments](auto text) { arguments->request.set_ranks(parse_positive(text)); }},
               arguments->printer.option()}),
          .subcommands = benchmark_commands(*arguments->request.mutable_request(),
                                            [arguments] { return run_benchmark(*arguments); })};
}

}  // namespace preheat::client
