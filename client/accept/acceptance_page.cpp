#include "client/accept/acceptance_page.h"

#include <algorithm>
#include <cmath>

#include "client/accept/acceptance_text.h"
#include "client/accept/floors.h"
#include "client/report/page_frame.h"
#include "client/report/sections.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// Further rejected nodes have only their reasons, and their rows among the devices.
constexpr int max_node_cards = 32;

Html acceptance_badge(Acceptance::Outcome outcome) {
  return badge(outcome == Acceptance::ACCEPTED   ? "good"
               : outcome == Acceptance::REJECTED ? "fault"
                                                 : "outlier",
               name_of(outcome));
}

std::string or_none(const std::string& text) { return text.empty() ? "not reported" : text; }

std::string optional_rate(double rate, const std::string& unit) {
  return rate > 0 ? rate_text(rate, unit) : "none";
}

bool is_low(const Acceptance::Rate& rate) {
  return falls_short(rate) || rate.value() < rate.check_floor();
}

/// Nodes with the same outcome and reasons share a row.
Html outcome_rows(const google::protobuf::RepeatedPtrField<Acceptance::Node>& nodes) {
  constexpr std::array order{Acceptance::REJECTED, Acceptance::INCOMPLETE, Acceptance::ACCEPTED};
  Html rows;
  for (const auto outcome : order) {
    std::map<std::vector<std::string>, std::vector<std::string>> groups;
    for (const auto& node : nodes) {
      if (node.outcome() == outcome) groups[explain_outcome(node)].push_back(node.name());
    }
    for (const auto& [lines, names] : groups) {
      Html detail;
      for (const auto& line : lines) {
        detail += line.starts_with(' ') ? Html("<small>{}</small>", trim(line))
                                        : Html("<div>{}</div>", line);
      }
      rows.add("<tr><td class=tight>{}</td><td class=hosts>{}</td><td>{}</td></tr>\n",
               acceptance_badge(outcome), host_list(names), detail);
    }
  }
  return rows;
}

Html outcomes_part(const Acceptance& acceptance) {
  const auto status = exit_status_of(acceptance);
  Html part("<p class='banner {}'>{}{}</p>\n{}",
            status == ExitStatus::good      ? "good"
            : status == ExitStatus::finding ? "fault"
                                            : "outlier",
            count_outcomes(acceptance), acceptance.interrupted() ? "; interrupted" : "",
            table({"Outcome", "Nodes", "Reasons"}, outcome_rows(acceptance.nodes())));
  if (const auto command = command_for_incomplete(acceptance); !command.empty()) {
    part.add("<p class=absent>For the incomplete nodes: <code>{}</code></p>\n", command);
  }
  return part;
}

Html rate_name(const Acceptance::Rate& rate) {
  return Html("{}<small>{}</small>", rate.name(), rate.setting());
}

Html low_rates_card(const Acceptance::Node& node) {
  Html rows;
  for (const auto& rate : node.rates()) {
    if (!is_low(rate)) continue;
    const auto* gpu = gpu_named(node, rate.device());
    rows.add(
        "<tr><td>{}</td><td><code>{}</code></td><td>{}</td><td class=low>{}</td><td>{}</td>"
        "<td>{}</td><td>{}</td></tr>\n",
        rate.device().empty() ? "network" : rate.device(), gpu == nullptr ? "" : gpu->serial(),
        rate.name(), rate_text(rate.value(), rate.unit()), optional_rate(rate.floor(), rate.unit()),
        optional_rate(rate.reference(), rate.unit()),
        optional_rate(rate.check_floor(), rate.unit()));
  }
  if (rows.empty()) return {};
  return Html(
      "<div class=card><h3>{} {} <small>{}</small></h3>{}</div>\n", node.name(),
      acceptance_badge(node.outcome()), node.hardware(),
      table({"Device", "Serial", "Rate", "Measured", "Floor", "Reference", "Check's floor"}, rows));
}

Html low_rates_part(const Acceptance& acceptance) {
  Html cards;
  int count = 0;
  for (const auto& node : acceptance.nodes()) {
    const auto card = low_rates_card(node);
    if (!card.empty() && ++count <= max_node_cards) cards += card;
  }
  if (count > max_node_cards) {
    cards.add("<p class=aside>Left out for space: {}. The JSON has all the rates.</p>\n",
              counted(count - max_node_cards, "more node"));
  }
  return cards;
}

struct RateRange {
  const Acceptance::Rate* lowest = nullptr;
  const Acceptance::Node* lowest_node = nullptr;
  double highest = 0;
};

Html floor_row(const RateRange& range) {
  const auto& rate = *range.lowest;
  return Html(
      "<tr><td>{}</td><td class=figure><b>{}</b></td><td class=figure>{}<small>{}</small></td>"
      "<td class='figure{}'>{}<small>{} {}</small></td><td class=figure>{}</td></tr>\n",
      rate_name(rate), optional_rate(rate.floor(), rate.unit()),
      optional_rate(rate.reference(), rate.unit()),
      rate.has_floor() ? describe_basis(rate.basis()) : "", is_low(rate) ? " low" : "",
      rate_text(rate.value(), rate.unit()),
      rate.joint() ? "all together" : range.lowest_node->name(), rate.device(),
      rate_text(range.highest, rate.unit()));
}

Html floors_part(const Acceptance& acceptance) {
  std::map<RateKind, RateRange> ranges;
  for (const auto& node : acceptance.nodes()) {
    for (const auto& rate : node.rates()) {
      auto& range = ranges[kind_of_rate(node, rate)];
      range.highest = std::max(range.highest, rate.value());
      if (range.lowest != nullptr && range.lowest->value() <= rate.value()) continue;
      range.lowest = &rate;
      range.lowest_node = &node;
    }
  }
  std::map<std::string, Html> rows;
  for (const auto& [kind, range] : ranges) rows[range.lowest_node->hardware()] += floor_row(range);
  Html part;
  for (const auto& [hardware, own] : rows) {
    part.add("<h3>{}</h3>{}", hardware,
             table({"Rate", "Floor", "Reference", "Lowest", "Highest"}, own));
  }
  return part;
}

/// The device's rate that is nearest to its floor, or furthest below it.
Html weakest_rate(const Acceptance::Node& node, const std::string& device) {
  const Acceptance::Rate* weakest = nullptr;
  const auto closeness = [](const auto* rate) { return rate->floor() / rate->value(); };
  for (const auto& rate : node.rates()) {
    if (rate.device() != device || !rate.has_floor()) continue;
    if (weakest == nullptr || closeness(&rate) > closeness(weakest)) weakest = &rate;
  }
  if (weakest == nullptr) return Html("<td>not compared</td>");
  return Html("<td class='{}'>{:.0f}%<small>{}</small></td>", is_low(*weakest) ? "low" : "",
              100 * weakest->value() / weakest->reference(), weakest->name());
}

Html device_rows(const Acceptance::Node& node) {
  const auto& cpu = node.cpu();
  Html rows(
      "<tr><td class=figure><b>{}</b> {}</td><td colspan=4 class=aside>{} in {} · {}, {}, {} · "
      "preheatd {}</td>{}</tr>\n",
      node.name(), acceptance_badge(node.outcome()), counted(node.rounds(), "round"),
      format_seconds(node.burn_in_seconds()), cpu.model(), counted(cpu.compute_units(), "core"),
      format_bytes(cpu.memory_bytes()), node.version(),
      weakest_rate(node, node.gpus().empty() ? "CPU" : ""));
  for (int index = 0; index < node.gpus_size(); ++index) {
    const auto& gpu = node.gpus(index);
    rows.add(
        "<tr><td class=figure>{} {}</td><td><code>{}</code></td><td>{}<small>driver {}</small></td>"
        "<td><code>{}</code></td><td><code>{}</code></td>{}</tr>\n",
        node.name(), gpu_name(index), or_none(gpu.serial()), gpu.model(), or_none(gpu.driver()),
        gpu.uuid(), gpu.pci_address(), weakest_rate(node, gpu_name(index)));
  }
  return rows;
}

Html devices_part(const Acceptance& acceptance) {
  Html rows;
  for (const auto& node : acceptance.nodes()) {
    if (!node.hardware().empty()) rows += device_rows(node);
  }
  return table({"Device", "Serial", "Model", "UUID", "PCI address", "Weakest, of its reference"},
               rows);
}

std::string describe_run(const Acceptance& acceptance) {
  std::vector facts{
      format_time(acceptance.started_at()) + " to " + format_zoned_time(acceptance.finished_at()),
      acceptance.duration_seconds() > 0
          ? "burn-in of " + format_seconds(acceptance.duration_seconds())
          : "burn-in of one round",
      fmt::format("tolerance {:g}%", 100 * acceptance.tolerance())};
  if (!acceptance.saved_result().empty()) {
    facts.push_back(fmt::format("saved result {} of {}", acceptance.saved_result(),
                                day_of(acceptance.saved_result_at())));
  }
  return join(facts, " · ");
}

}  // namespace

std::string render_acceptance_page(const Acceptance& acceptance) {
  PageFrame page{
      .kind = "acceptance",
      .origin = describe_run(acceptance),
      .top = outcomes_part(acceptance),
      .footer = Html("Every rate comes from a run whose answer was verified. A reference is the "
                     "median of its kind. Times are local to where the run was started.")};
  for (const auto& node : acceptance.nodes()) page.nodes.push_back(node.name());
  page.add("shortfalls", "Below the floor", low_rates_part(acceptance));
  page.add("references", "Reference nodes",
           table({"Own checks", "Nodes", "Reasons"}, outcome_rows(acceptance.references())));
  page.add("floors", "Floors", floors_part(acceptance));
  page.add("devices", "Devices", devices_part(acceptance));
  return page.render();
}

}  // namespace preheat::client
