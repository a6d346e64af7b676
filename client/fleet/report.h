/// Prints many nodes' responses: in full as JSON, or else as text with equal ones grouped.
#pragma once

#include "client/fleet/fleet.h"
#include "client/fleet/folding.h"
#include "client/output/printer.h"
#include "preheat/v1/fleet_report.pb.h"

namespace preheat::client {

/// Into the field of FleetReport.Node that has the response's type.
void add_response(v1::FleetReport& report, const std::string& node,
                  const google::protobuf::Message& response);

/// `render` makes the text for the nodes that responded. The others come before it.
template <typename Response, typename Render>
void print_responses(const Printer& printer, const Responses<Response>& answers, Render render) {
  v1::FleetReport report;
  for (const auto& [node, response] : answers.responded) add_response(report, node, response);
  report.mutable_unanswered()->Add(answers.unanswered.begin(), answers.unanswered.end());
  printer.print(
      report, [&](const auto&) { return render_unanswered(answers.unanswered) + render(answers); });
}

/// Asks this node, or each node of a named fleet, and folds the texts that `render` makes of single
/// responses. Returns the exit status.
template <typename Response, typename Render>
[[nodiscard]] int ask_and_print(const Fleet& fleet, const Printer& printer,
                                const google::protobuf::Message& request,
                                Clock::duration working_time, Render render,
                                Connection (*connect)() = connect_to_this_node) {
  if (!fleet.is_named()) {
    const auto daemon = connect();
    const auto deadline = after(working_time + std::chrono::seconds(10));
    printer.print(daemon.call<Response>(request, deadline), render);
    return 0;
  }
  const auto answers = fleet.ask<Response>(request, working_time);
  print_responses(printer, answers, [&](const auto& all) {
    std::vector<NodeText> texts;
    texts.reserve(all.responded.size());
    for (const auto& each : all.responded) texts.push_back({each.node, render(each.response)});
    return render_folded(texts);
  });
  return static_cast<int>(exit_status_of(answers.unanswered));
}

}  // namespace preheat::client
