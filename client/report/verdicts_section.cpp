// The devices: a card for each that failed its check, and the list of them all.
#include <array>
#include <map>
#include <tuple>

#include "client/report/sections.h"
#include "common/checks/quantities.h"
#include "common/inventory/order.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {
namespace {

constexpr std::size_t max_cards = 8;
constexpr std::size_t max_faults_listed = 200;
constexpr std::size_t max_devices_listed = 64;

struct FailedDevice {
  const v1::NodeStatus* node;
  const v1::Finding* finding;
};

std::string or_unknown(const std::string& text) { return text.empty() ? "unknown" : text; }

/// A missing GPU is not in the inventory, so only its finding describes it.
v1::Gpu identity_of(const FailedDevice& failed) {
  if (const auto* listed = find_gpu(*failed.node, failed.finding->uuid())) return *listed;
  v1::Gpu gpu;
  gpu.set_uuid(failed.finding->uuid());
  gpu.set_model(failed.finding->model());
  return gpu;
}

const char* describe_blame(v1::Blame blame) {
  switch (blame) {
    case v1::HARDWARE: return "a confirmed fault of the hardware";
    case v1::SHARED_RESOURCE: return "confirmed, but other jobs or a switch may have caused it";
    default: return "not confirmed as a fault of the hardware";
  }
}

const char* describe_basis(v1::Figure::Basis basis) {
  switch (basis) {
    case v1::Figure::PEAK: return "its peak";
    case v1::Figure::SIBLINGS: return "the node's other GPUs";
    default: return "its history";
  }
}

Html facts_of(const FailedDevice& failed) {
  const auto& finding = *failed.finding;
  Html facts;
  const auto add = [&](const char* name, const std::string& value) {
    if (!value.empty()) facts.add("<dt>{}</dt><dd>{}</dd>", name, value);
  };
  add("Model", finding.model());
  if (!finding.uuid().empty()) {
    const auto gpu = identity_of(failed);
    add("UUID", gpu.uuid());
    add("Serial", finding.faults().empty() ? gpu.serial() : finding.faults(0).serial());
    add("Part of", gpu.parent_uuid());
    add("PCI address", or_unknown(gpu.pci_address()));
    add("Driver", or_unknown(gpu.driver()));
  }
  if (finding.has_component()) {
    add("ID", finding.component().id());
    for (const auto& uuid : finding.component().gpu_uuids()) add("Affects", uuid);
  }
  if (finding.has_found_at()) add("Found", format_time(finding.found_at()));
  for (const auto& cause : finding.causes()) add("Possible cause", cause);
  return Html("<dl>{}</dl>", facts);
}

Html figures_of(const v1::Finding& finding) {
  Html rows;
  for (const auto& figure : finding.figures()) {
    const auto* spec = checks::find_quantity(figure.quantity());
    if (spec == nullptr) continue;  // From a newer release, in a unit that we do not know.
    const auto unit = spec->unit.symbol;
    std::string basis = figure.basis() == v1::Figure::SITE ? "the site's setting" : "";
    if (basis.empty() && is_measured(figure.reference())) {
      basis = fmt::format("{}, {}", describe_basis(figure.basis()),
                          rate_text(figure.reference(), unit));
    }
    rows.add("<tr><td>{}</td><td class='{}'>{}</td><td>{}</td><td>{}</td></tr>\n", spec->name,
             figure.value() < figure.floor() ? "low" : "", rate_text(figure.value(), unit),
             figure.has_floor() ? rate_text(figure.floor(), unit) : "none", basis);
  }
  return table({"Rate", "Measured", "Minimum to pass", "Set by"}, rows);
}

Html card_of(const FailedDevice& failed) {
  const auto& finding = *failed.finding;
  return Html(
      "<div class=card><h3>{} {} {} <small>{}</small></h3><p>{}</p>\n"
      "<div class=pair>{}<div>{}</div></div></div>\n",
      failed.node->name(), finding.device(), outcome_badge(finding.outcome()),
      describe_blame(finding.blame()), finding.reason(), facts_of(failed), figures_of(finding));
}

Html gpu_row(const std::string& node, const std::string& device, v1::Outcome outcome,
             const v1::Gpu& gpu) {
  return Html(
      "<tr><td class=figure><b>{}</b> {}</td><td>{}</td><td>{}</td><td><code>{}</code></td>"
      "<td><code>{}</code></td><td>{}</td></tr>\n",
      node, device, outcome_badge(outcome), or_unknown(gpu.model()), or_unknown(gpu.uuid()),
      or_unknown(gpu.pci_address()), or_unknown(gpu.driver()));
}

Html gpu_table(const Html& rows) {
  return table({"Device", "Verdict", "Model", "UUID", "PCI address", "Driver"}, rows);
}

Html failed_devices(const v1::Report& report) {
  std::vector<FailedDevice> failures;
  for (const auto& node : report.nodes()) {
    for (const auto& finding : node.status().verdict().findings()) {
      if (is_fault(finding.outcome())) failures.push_back({&node.status(), &finding});
    }
  }
  std::ranges::stable_sort(failures, {}, [](const FailedDevice& each) {
    return std::tuple(-each.finding->blame(), each.finding->outcome() != v1::WRONG_ANSWER,
                      each.finding->outcome() == v1::SLOW);
  });
  Html cards;
  Html rows;
  for (std::size_t index = 0; index < std::min(failures.size(), max_faults_listed); ++index) {
    const auto& each = failures[index];
    if (index < max_cards) {
      cards += card_of(each);
    } else {
      rows += gpu_row(each.node->name(), each.finding->device(), each.finding->outcome(),
                      identity_of(each));
    }
  }
  if (!rows.empty()) cards.add("<h3>More devices that failed</h3>{}", gpu_table(rows));
  return cards += left_out(failures.size(), max_faults_listed, "more device that failed",
                           "more devices that failed");
}

/// The nodes under each outcome, with the span of time in which their devices were checked.
Html outcomes_of(const v1::Report& report) {
  struct Group {
    std::vector<std::string> nodes;
    std::map<double, const google::protobuf::Timestamp*> times;
  };
  std::map<std::pair<int, v1::Outcome>, Group> groups;
  for (const auto& node : report.nodes()) {
    const auto& verdict = node.status().verdict();
    if (verdict.findings().empty()) continue;
    const int order = is_fault(verdict.outcome()) ? 0 : verdict.outcome() == v1::PASS ? 2 : 1;
    auto& group = groups[{order, verdict.outcome()}];
    group.nodes.push_back(node.status().name());
    for (const auto& finding : verdict.findings()) {
      if (finding.has_found_at())
        group.times[unix_seconds(finding.found_at())] = &finding.found_at();
    }
  }
  Html rows;
  for (const auto& [key, group] : groups) {
    const auto first = group.times.empty() ? "" : format_time(*group.times.begin()->second);
    const auto last = group.times.empty() ? "" : format_time(*group.times.rbegin()->second);
    rows.add("<tr><td class=tight>{}</td><td>{}</td><td class=tight>{}</td></tr>\n",
             outcome_badge(key.second), host_list(group.nodes),
             first == last ? first : fmt::format("{} to {}", first, last));
  }
  return table({"Last check", "Nodes", "Checked"}, rows);
}

Html each_gpu(const v1::Report& report) {
  Html rows;
  for (const auto& node : report.nodes()) {
    const auto& findings = node.status().verdict().findings();
    std::vector gpus(node.status().gpus().begin(), node.status().gpus().end());
    std::ranges::stable_sort(gpus, {}, device_file_order);
    for (std::size_t index = 0; index < gpus.size(); ++index) {
      const auto found = std::ranges::find(findings, gpus[index].uuid(), &v1::Finding::uuid);
      rows += gpu_row(node.status().name(), fmt::format("GPU {}", index),
                      found == findings.end() ? v1::OUTCOME_UNSPECIFIED : found->outcome(),
                      gpus[index]);
    }
  }
  return gpu_table(rows);
}

std::string describe_gpus(const v1::NodeStatus& node) {
  std::map<std::string, int> counts;
  for (const auto& gpu : node.gpus()) {
    ++counts[fmt::format("{}{}, driver {}", gpu.parent_uuid().empty() ? "" : "part of ",
                         gpu.model(), or_unknown(gpu.driver()))];
  }
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [text, count] : counts) pieces.push_back(fmt::format("{} × {}", count, text));
  return pieces.empty() ? "none" : join(pieces, "; ");
}

/// Only ports that have been up get a finding.
std::string describe_ports(const v1::NodeStatus& node) {
  int ports = 0;
  int passed = 0;
  for (const auto& finding : node.verdict().findings()) {
    if (finding.component().kind() != v1::Component::PORT) continue;
    ++ports;
    if (finding.outcome() == v1::PASS) ++passed;
  }
  return ports == 0 ? "none seen" : fmt::format("{} of {} pass", passed, ports);
}

/// The rarest first: the node with an old driver, or a GPU or a port too few.
Html kinds_of_node(const v1::Report& report) {
  std::map<std::array<std::string, 3>, std::vector<std::string>> kinds;
  for (const auto& node : report.nodes()) {
    const auto& cpu = node.status().cpu();
    kinds[{describe_gpus(node.status()),
           cpu.compute_units() == 0
               ? or_unknown(cpu.model())
               : fmt::format("{}, {}", cpu.model(), counted(cpu.compute_units(), "core")),
           describe_ports(node.status())}]
        .push_back(node.status().name());
  }
  std::multimap<std::size_t, Html> by_count;
  for (const auto& [kind, nodes] : kinds) {
    by_count.emplace(nodes.size(), Html("<tr><td class=hosts>{}</td><td>{}</td><td>{}</td>"
                                        "<td class=tight>{}</td></tr>\n",
                                        host_list(nodes), kind[0], kind[1], kind[2]));
  }
  Html rows;
  for (const auto& [count, row] : by_count) rows += row;
  return table({"Nodes", "GPUs", "CPU", "Network ports"}, rows);
}

}  // namespace

Html verdicts_section(const v1::Report& report) {
  const auto unchecked = nodes_without(
      report, [](const auto& node) { return !node.status().verdict().findings().empty(); });
  return Html("{}{}{}", failed_devices(report), outcomes_of(report),
              absent(report, "verdict", unchecked, "check"));
}

Html devices_section(const v1::Report& report) {
  std::size_t gpus = 0;
  for (const auto& node : report.nodes()) gpus += node.status().gpus_size();
  auto section = kinds_of_node(report);
  if (gpus <= max_devices_listed || report.nodes_size() == 1) return section += each_gpu(report);
  section.add(
      "<p class=aside>A report on up to {} GPUs lists each one's UUID and PCI address.</p>\n",
      max_devices_listed);
  return section;
}

}  // namespace preheat::client
