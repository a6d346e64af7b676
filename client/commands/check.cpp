#include <csignal>

#include "client/commands/commands.h"
#include "client/fleet/report.h"
#include "client/fleet/verdict_digest.h"
#include "common/checks/summary.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct CheckArguments {
  bool deep = false;
  bool fresh = false;
  bool resets_baseline = false;
  std::vector<std::string> gpus;
  Fleet fleet;
  Printer printer;
};

int reset_baseline(const CheckArguments& arguments) {
  if (arguments.deep || arguments.fresh) {
    fail(Fault::bad_input, "--reset-baseline measures nothing, so it takes no --deep or --fresh");
  }
  v1::ResetBaselineRequest request;
  request.set_gpus(join(arguments.gpus, ","));
  return ask_and_print<v1::ResetBaselineResponse>(
      arguments.fleet, arguments.printer, request, 20s, [](const auto& reset) {
        const std::vector<std::string> devices(reset.devices().begin(), reset.devices().end());
        return printable("The next passes set a new baseline for " + join(devices, ", ")) + ".\n";
      });
}

int check_fleet(const CheckArguments& arguments, const v1::CheckRequest& request) {
  const auto responses = arguments.fleet.ask<v1::CheckResponse>(request, arguments.deep ? 2h : 65s);
  Responses<v1::Verdict> verdicts{.unanswered = responses.unanswered};
  for (const auto& [node, response] : responses.responded) {
    verdicts.responded.push_back({node, response.verdict()});
  }
  print_responses(arguments.printer, verdicts, render_fleet_verdicts);
  return static_cast<int>(exit_status_of(verdicts));
}

int check(const CheckArguments& arguments) {
  // When we exit, the socket closes and the daemon ends the check. A shell starts background jobs
  // with SIGINT ignored.
  std::signal(SIGINT, SIG_DFL);
  v1::CheckRequest request;
  request.set_deep(arguments.deep);
  request.set_fresh(arguments.fresh);
  request.set_gpus(join(arguments.gpus, ","));
  if (arguments.fleet.is_named()) return check_fleet(arguments, request);
  // The daemon keeps a deadline of its own. This one is for a daemon that hangs.
  const auto deadline = arguments.deep ? Deadline::max() : after(70s);
  const auto verdict = connect_to_this_node().call<v1::CheckResponse>(request, deadline).verdict();
  arguments.printer.print(verdict, [](const v1::Verdict& shown) { return summarize(shown); });
  return static_cast<int>(verdict_exit_status(verdict));
}

}  // namespace

Command check_command() {
  const auto arguments = std::make_shared<CheckArguments>();
  const auto add_gpus = [arguments](std::string_view text) {
    if (split(text, ", ").empty()) fail(Fault::bad_input, "it names no GPU");
    arguments->gpus.emplace_back(text);
  };
  return {
      .name = "check",
      .help = "Measure the node's GPUs, or its CPU if it has none, and give a verdict",
      .options = arguments->fleet.with_options(
          {flag("--deep", "Also test nearly all memory, and the rates under sustained load",
                arguments->deep),
           flag("--fresh", "Measure again instead of reusing a recent pass", arguments->fresh),
           {.names = "--gpus",
            .value_name = "LIST",
            .help = "Check only these GPUs: indices, UUIDs or device files",
            .set = add_gpus,
            .repeated = true},
           flag("--reset-baseline", "After a repair: forget the baselines, faults and missing GPUs",
                arguments->resets_baseline),
           arguments->printer.option()}),
      .action = [arguments] {
        return arguments->resets_baseline ? reset_baseline(*arguments) : check(*arguments);
      }};
}

}  // namespace preheat::client
