#include "client/accept/acceptance_text.h"

#include <algorithm>

#include "client/accept/floors.h"
#include "client/fleet/folding.h"
#include "common/host_list.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// With two, a node's links can be told from its partners'.
constexpr int references_wanted = 2;

std::string describe_bases(const Acceptance::Node& node) {
  std::set<std::string> bases;
  for (const auto& rate : node.rates()) {
    if (rate.has_floor()) bases.insert(describe_basis(rate.basis()));
  }
  return join(std::vector(bases.begin(), bases.end()), " and ");
}

NodeText text_for_node(const Acceptance::Node& node, const std::string& heading) {
  auto lines = explain_outcome(node);
  for (auto& line : lines) line.insert(0, "  ");
  lines.insert(lines.begin(), heading);
  const bool is_rejected = node.outcome() == Acceptance::REJECTED;
  return {node.name(), join(lines, "\n"),
          is_rejected                                ? 2
          : node.outcome() == Acceptance::INCOMPLETE ? 1
                                                     : 0};
}

}  // namespace

std::string count_outcomes(const Acceptance& acceptance) {
  std::vector<std::string> counts;
  for (const auto outcome : {Acceptance::ACCEPTED, Acceptance::REJECTED, Acceptance::INCOMPLETE}) {
    const auto count = std::ranges::count(acceptance.nodes(), outcome, &Acceptance::Node::outcome);
    if (count > 0) counts.push_back(fmt::format("{} {}", count, name_of(outcome)));
  }
  return join(counts, ", ");
}

std::vector<std::string> explain_outcome(const Acceptance::Node& node) {
  std::vector<std::string> lines(node.reasons().begin(), node.reasons().end());
  if (!lines.empty()) return lines;
  const auto add = [&](const auto& gaps, const char* verb, const char* purpose) {
    for (const auto& gap : gaps) {
      lines.push_back(fmt::format("{} {}: {}", verb, describe_parts(gap), gap.reason()));
      if (!gap.remedy().empty()) lines.push_back(fmt::format("  {}: {}", purpose, gap.remedy()));
    }
  };
  add(node.skipped(), "skipped", "to run that");
  add(node.undecided(), "could not judge", "to settle that");
  return lines;
}

std::vector<std::string> foresee_gaps(std::span<const NodeRecord> records) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const auto& record : records) {
    for (const auto& gap : record.node().skipped()) {
      groups[{describe_parts(gap), gap.reason() + "; " + gap.remedy()}].push_back(record.name());
    }
  }
  std::vector<std::string> lines;
  lines.reserve(groups.size());
  for (const auto& [gap, nodes] : groups) {
    lines.push_back(
        fmt::format("{} will skip {}: {}", describe_nodes(nodes), gap.first, gap.second));
  }
  return lines;
}

std::string command_for_incomplete(const Acceptance& acceptance) {
  std::vector<std::string> incomplete;
  std::set<std::string> hardware;
  for (const auto& node : acceptance.nodes()) {
    if (node.outcome() != Acceptance::INCOMPLETE) continue;
    incomplete.push_back(node.name());
    hardware.insert(node.hardware());
  }
  if (incomplete.empty()) return "";
  std::vector<std::string> references;
  std::map<std::string, int> counts;
  for (const auto* list : {&acceptance.references(), &acceptance.nodes()}) {
    for (const auto& node : *list) {
      // A node that did not respond may have any hardware.
      const bool is_alike = hardware.contains(node.hardware()) || hardware.contains("");
      const bool is_good = node.outcome() == Acceptance::ACCEPTED ||
                           (list == &acceptance.references() && node.reasons().empty());
      if (is_alike && is_good && ++counts[node.hardware()] <= references_wanted) {
        references.push_back(node.name());
      }
    }
  }
  const auto command = fmt::format("preheat accept -w '{}'", fold_hosts(incomplete));
  return references.empty() ? command
                            : fmt::format("{} --reference '{}'", command, fold_hosts(references));
}

std::string render_acceptance(const Acceptance& acceptance) {
  std::vector<NodeText> texts;
  for (const auto& node : acceptance.nodes()) {
    auto heading = name_of(node.outcome());
    if (node.outcome() == Acceptance::ACCEPTED) heading += ", against " + describe_bases(node);
    texts.push_back(text_for_node(node, heading));
  }
  for (const auto& node : acceptance.references()) {
    if (node.outcome() == Acceptance::ACCEPTED) continue;
    texts.push_back(text_for_node(
        node, node.reasons().empty() ? "a reference, incomplete" : "a reference that failed"));
    texts.back().severity = -1;
  }
  const auto seconds =
      unix_seconds(acceptance.finished_at()) - unix_seconds(acceptance.started_at());
  auto text = fmt::format("{}{}, {} {}\n", render_folded(texts), count_outcomes(acceptance),
                          acceptance.interrupted() ? "interrupted after" : "in",
                          format_seconds(std::max(seconds, 0.0)));
  const auto command = command_for_incomplete(acceptance);
  return command.empty() ? text : text + "For the incomplete nodes: " + command + "\n";
}

}  // namespace preheat::client
