#include "common/checks/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "common/checks/findings.h"
#include "common/checks/quantities.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat {
namespace {

using v1::Figure;

/// A node with a newer release may report a quantity that this one does not know.
struct QuantityText {
  std::string_view name = "another rate";
  std::string_view heading = "OTHER";
  std::string_view unit = "/s";
};

QuantityText text_of(checks::Quantity quantity) {
  const auto* spec = checks::find_quantity(quantity);
  return spec == nullptr ? QuantityText{}
                         : QuantityText{spec->name, spec->heading, spec->unit.symbol};
}

std::string describe_basis(const Figure& figure) {
  const auto reference = format_rate(figure.reference(), text_of(figure.quantity()).unit);
  switch (figure.basis()) {
    case Figure::PEAK: return "its peak is " + reference;
    case Figure::SIBLINGS: return "the node's other GPUs reach " + reference;
    case Figure::HISTORY: return "it used to reach " + reference;
    default: return "as configured";
  }
}

bool is_of_tensor_cores(Figure::Quantity quantity) {
  const auto* spec = checks::find_quantity(quantity);
  return spec != nullptr && spec->scope == checks::Scope::tensor_cores;
}

std::set<Figure::Quantity> quantities_in(const v1::Verdict& verdict, bool of_tensor_cores) {
  std::set<Figure::Quantity> quantities;
  for (const auto& finding : verdict.findings()) {
    for (const auto& figure : finding.figures()) quantities.insert(figure.quantity());
  }
  std::erase_if(quantities, [&](auto each) { return is_of_tensor_cores(each) != of_tensor_cores; });
  return quantities;
}

std::string rate_cell(const v1::Finding& finding, Figure::Quantity quantity) {
  const auto figure = std::ranges::find(finding.figures(), quantity, &Figure::quantity);
  if (figure == finding.figures().end()) return "-";
  return format_rate(figure->value(), text_of(quantity).unit);
}

std::string table_of(const v1::Verdict& verdict) {
  const auto quantities = quantities_in(verdict, /*of_tensor_cores=*/false);
  std::vector<std::string> headings{"DEVICE", "OUTCOME"};
  for (const auto quantity : quantities) headings.emplace_back(text_of(quantity).heading);
  if (verdict.deep()) headings.emplace_back("VERIFIED");
  Table table(headings);
  for (const auto& finding : verdict.findings()) {
    std::vector cells{finding.device(),
                      describe_outcome(finding.outcome()) + (finding.reused() ? ", reused" : "")};
    for (const auto quantity : quantities) cells.push_back(rate_cell(finding, quantity));
    if (verdict.deep()) {
      cells.push_back(finding.verified_bytes() > 0 ? format_bytes(finding.verified_bytes()) : "-");
    }
    table.add(std::move(cells));
  }
  return table.render();
}

/// Empty when no tensor cores were measured.
std::string tensor_table_of(const v1::Verdict& verdict) {
  const auto quantities = quantities_in(verdict, /*of_tensor_cores=*/true);
  if (quantities.empty()) return "";
  std::vector<std::string> headings{"TENSOR CORES", "UNITS"};
  for (const auto quantity : quantities) headings.emplace_back(text_of(quantity).heading);
  Table table(headings);
  for (const auto& finding : verdict.findings()) {
    if (finding.verified_compute_units() == 0) continue;
    std::vector cells{finding.device(), std::to_string(finding.verified_compute_units())};
    for (const auto quantity : quantities) cells.push_back(rate_cell(finding, quantity));
    table.add(std::move(cells));
  }
  return '\n' + table.render();
}

/// "GPU 1", "8 GPUs" or "CPU, 2 ports".
std::string describe_checked(const v1::Verdict& verdict) {
  std::vector<std::string> devices;
  std::map<std::string, std::size_t> components;
  for (const auto& finding : verdict.findings()) {
    if (finding.has_component()) {
      ++components[name_of(finding.component().kind())];
    } else {
      devices.push_back(printable(finding.device()));
    }
  }
  auto parts = devices.size() > 1 ? std::vector{counted(devices.size(), "GPU")} : devices;
  for (const auto& [kind, count] : components) parts.push_back(counted(count, kind));
  return join(parts, ", ");
}

/// "gpu_memory fault since 2026-03-01 14:05:09; next step: service; serial 1650124014249".
std::string describe_fault(const v1::Fault& fault) {
  auto text = fmt::format("{} fault since {}{}; next step: {}", name_of(fault.cause()),
                          format_time(fault.first_seen_at()),
                          fault.repeated() ? ", the node's second within a week" : "",
                          checks::describe(fault.next_step()));
  return fault.serial().empty() ? text : text + "; serial " + fault.serial();
}

}  // namespace

std::string describe_outcome(v1::Outcome outcome) {
  if (outcome == v1::OUTCOME_UNSPECIFIED) return "not checked";
  auto words = name_of(outcome);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string describe_shortfall(const Figure& figure, std::string_view name) {
  const auto text = text_of(figure.quantity());
  return fmt::format("{} {}, expected {} or more ({})", name.empty() ? text.name : name,
                     format_rate(figure.value(), text.unit), format_rate(figure.floor(), text.unit),
                     describe_basis(figure));
}

std::string headline(const v1::Verdict& verdict) {
  if (verdict.findings().empty()) return "there was nothing to check";
  if (verdict.outcome() != v1::PASS) return printable(verdict.reason());
  return describe_checked(verdict) + " passed";
}

std::string summarize(const v1::Verdict& verdict) {
  const auto node = printable(verdict.node());
  auto text = table_of(verdict) + tensor_table_of(verdict);
  for (const auto& finding : verdict.findings()) {
    if (!finding.reason().empty())
      text += fmt::format("{} {}\n", node, printable(finding.reason()));
    for (const auto& cause : finding.causes()) {
      if (finding.reason().find(cause) != std::string::npos) continue;
      text += printable(fmt::format("{} {}: {}", node, finding.device(), cause)) + '\n';
    }
    for (const auto& fault : finding.faults()) {
      text +=
          printable(fmt::format("{} {}: {}", node, finding.device(), describe_fault(fault))) + '\n';
    }
  }
  if (verdict.outcome() != v1::PASS) return text;
  if (!verdict.reused()) {
    return text + fmt::format("{} {} in {}\n", node, headline(verdict),
                              format_duration(Seconds(verdict.seconds())));
  }
  const auto oldest = std::ranges::min_element(
      verdict.findings(), {}, [](const auto& finding) { return unix_seconds(finding.found_at()); });
  return text + fmt::format("{} {} at {}; --fresh measures again\n", node, headline(verdict),
                            format_time(oldest->found_at()));
}

ExitStatus verdict_exit_status(const v1::Verdict& verdict) {
  switch (verdict.outcome()) {
    case v1::PASS: return ExitStatus::good;
    case v1::SLOW:
    case v1::WRONG_ANSWER:
    case v1::HUNG:
    case v1::MISSING:
    case v1::FAULTY:
    case v1::UNUSABLE: return ExitStatus::finding;
    default: return ExitStatus::could_not_tell;
  }
}

}  // namespace preheat
