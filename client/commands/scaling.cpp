#include "client/report/scaling.h"

#include "client/commands/commands.h"
#include "client/fleet/interrupts.h"
#include "client/fleet/multi_node_run.h"
#include "common/benchmarks/definition.h"
#include "common/benchmarks/options.h"
#include "common/host_list.h"
#include "common/units.h"

namespace preheat::client {
namespace {

struct ScalingArguments {
  v1::BenchRequest request;
  MultiNodeRun multi_node;
  std::set<unsigned> node_counts;
  unsigned ranks_per_node = 0;
  Printer printer;
};

int measure_scaling(ScalingArguments& arguments) {
  const auto hosts = arguments.multi_node.hosts();
  if (hosts.empty()) fail(Fault::bad_input, "name the nodes with -w, -p or --all-nodes");
  const bool needs_pairs = definition_of(arguments.request).ranks() == RankCount::two_or_more;
  const auto counts = plan_node_counts(arguments.node_counts, needs_pairs ? 2 : 1,
                                       static_cast<unsigned>(hosts.size()));
  v1::ScalingReport report;
  auto status = ExitStatus::good;
  bool found_fault = false;
  // The most nodes first, so that a mistake in the request shows at once.
  for (auto count = counts.rbegin(); count != counts.rend() && !was_told_to_stop(); ++count) {
    auto& step = *report.add_steps();
    const std::vector some(hosts.begin(), hosts.begin() + *count);
    step.set_nodes(*count);
    step.set_hosts(fold_hosts(some));
    print_notice(fmt::format("running on {}: {}", counted(*count, "node"), step.hosts()));
    arguments.multi_node.set_hosts(some);
    try {
      *step.mutable_result() =
          arguments.multi_node.run(arguments.request, arguments.ranks_per_node);
      found_fault = found_fault || has_finding(step.result());
    } catch (const Error& error) {
      if (count == counts.rbegin() && exit_status_of(error) == ExitStatus::bad_input) throw;
      step.set_error(printable(error.what()));
      status = std::max(status, exit_status_of(error));
    }
  }
  if (std::ssize(counts) > report.steps_size()) status = ExitStatus::could_not_tell;
  std::reverse(report.mutable_steps()->pointer_begin(), report.mutable_steps()->pointer_end());
  add_efficiencies(report);
  arguments.printer.print(report, render_scaling);
  return static_cast<int>(found_fault ? ExitStatus::finding : status);
}

}  // namespace

Command scaling_command() {
  const auto arguments = std::make_shared<ScalingArguments>();
  const auto set_counts = [arguments](std::string_view text) {
    for (const auto count : split(text, ", ")) arguments->node_counts.insert(parse_positive(count));
    if (arguments->node_counts.empty()) fail(Fault::bad_input, "it is empty");
  };
  auto benchmarks =
      benchmark_commands(arguments->request, [arguments] { return measure_scaling(*arguments); });
  std::erase_if(benchmarks, [](const Command& command) {
    return std::ranges::any_of(all_benchmarks, [&](v1::Benchmark each) {
      return name_of(each) == command.name && definition_of(each).ranks() == RankCount::one;
    });
  });
  return {.name = "scaling",
          .help = "Run a benchmark on 1, 2, 4 and more nodes, and print the efficiency",
          .options = arguments->multi_node.with_options(
              {{"--nodes", "N,N,...", "How many nodes. Default: the powers of two, and all",
                set_counts},
               {"--ranks", "N", "MPI ranks on each node. Default: one for each GPU, where known",
                [arguments](auto text) { arguments->ranks_per_node = parse_positive(text); }},
               arguments->printer.option()}),
          .subcommands = std::move(benchmarks)};
}

}  // namespace preheat::client
