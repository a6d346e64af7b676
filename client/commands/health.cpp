#include <map>

#include "client/commands/commands.h"
#include "client/fleet/faults.h"
#include "client/fleet/fleet.h"
#include "client/fleet/health_digest.h"
#include "client/fleet/slurm.h"
#include "common/host_list.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

struct HealthArguments {
  Fleet fleet;
  Printer printer;
};

struct HealthReading {
  std::optional<v1::NodeStatus> status;
  std::vector<v1::Verdict> history;
};

HealthReading read_health(const Connection& daemon, Deadline deadline) {
  HealthReading reading;
  reading.status = daemon.call<v1::GetStatusResponse>(v1::GetStatusRequest(), deadline).status();
  if (!has_undated_faults(reading.status->verdict())) return reading;
  v1::ListHistoryRequest request;
  request.set_limit(500);
  try {
    const auto history = daemon.call<v1::ListHistoryResponse>(request, after(10s));
    reading.history.assign(history.verdicts().begin(), history.verdicts().end());
  } catch (const Error&) {
    // The faults then have the time of the last check.
  }
  return reading;
}

/// By name, in lower case.
std::map<std::string, NodeState> read_slurm_states(v1::HealthReport& report) {
  std::map<std::string, NodeState> states;
  if (!slurm_is_installed()) return states;
  try {
    for (const auto& node : parse_node_states(ask_slurm(node_state_query(), after(5s)))) {
      states[lower_case(node.name)] = node;
    }
  } catch (const Error& error) {
    report.set_slurm_problem(printable(error.what()));
  }
  return states;
}

int show_health(const HealthArguments& arguments) {
  const auto& fleet = arguments.fleet;
  v1::HealthReport report;
  auto names = fleet.hosts();
  std::vector<HealthReading> readings(names.size());
  if (fleet.is_named()) {
    const auto unanswered =
        fleet.visit([&](std::size_t index, const Connection& daemon, Deadline deadline) {
          readings[index] = read_health(daemon, deadline);
        });
    report.mutable_unanswered()->Add(unanswered.begin(), unanswered.end());
  } else {
    readings.push_back(read_health(connect_to_this_node(), after(10s)));
    names.push_back(readings[0].status->name());
  }

  auto states = read_slurm_states(report);
  for (std::size_t index = 0; index < names.size(); ++index) {
    const auto& [status, history] = readings[index];
    add_node_health(report,
                    {.name = names[index],
                     .status = status ? &*status : nullptr,
                     .slurm = states[lower_case(without_port(names[index]))],
                     .is_local = !fleet.is_named()},
                    history);
  }
  arguments.printer.print(report, render_health);
  return static_cast<int>(exit_status_of(report));
}

}  // namespace

Command health_command() {
  const auto arguments = std::make_shared<HealthArguments>();
  return {.name = "health",
          .help = "List the unhealthy nodes: the fault, since when, Slurm's state and what to do",
          .options = arguments->fleet.with_options({arguments->printer.option()}),
          .action = [arguments] { return show_health(*arguments); }};
}

}  // namespace preheat::client
