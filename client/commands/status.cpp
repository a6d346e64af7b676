#include "client/commands/commands.h"
#include "client/fleet/fleet.h"
#include "client/fleet/status_digest.h"
#include "client/launch/private_daemon.h"
#include "client/output/status_text.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct StatusArguments {
  Fleet fleet;
  Printer printer;
};

int show_this_node(const Printer& printer) {
  v1::FleetStatus report;
  *report.add_nodes() = connect_or_start_for_lone_user()
                            .call<v1::GetStatusResponse>(v1::GetStatusRequest(), after(10s))
                            .status();
  printer.print(report, [](const auto& all) { return render_status(all.nodes(0)); });
  return 0;
}

int show_fleet(const StatusArguments& arguments) {
  auto answers = arguments.fleet.ask<v1::GetStatusResponse>(v1::GetStatusRequest());
  v1::FleetStatus report;
  for (auto& [node, response] : answers.responded) {
    response.mutable_status()->set_name(node);  // Its host name need not be Slurm's name for it.
    *report.add_nodes() = std::move(*response.mutable_status());
  }
  report.mutable_unanswered()->Add(answers.unanswered.begin(), answers.unanswered.end());
  arguments.printer.print(report, render_fleet_status);
  return static_cast<int>(exit_status_of(answers.unanswered));
}

}  // namespace

Command status_command() {
  const auto arguments = std::make_shared<StatusArguments>();
  return {.name = "status",
          .help = "Show the node's devices and where its caches are",
          .options = arguments->fleet.with_options({arguments->printer.option()}),
          .action = [arguments] {
            return arguments->fleet.is_named() ? show_fleet(*arguments)
                                               : show_this_node(arguments->printer);
          }};
}

}  // namespace preheat::client
