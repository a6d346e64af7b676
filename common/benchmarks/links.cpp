#include "common/benchmarks/links.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/benchmarks/summary.h"
#include "common/table.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat {
namespace {

constexpr int most_faults_shown = 20;
/// Those of eight nodes.
constexpr int most_links_shown = 28;

std::string bandwidth_of(const v1::LinkFigures& figures) {
  return format_rate(figures.bytes_per_second(), "B/s");
}

std::string latency_of(const v1::LinkFigures& figures) {
  return format_duration(Seconds(figures.latency_seconds()));
}

void add_faults(Table& table, const v1::LinkSurvey& survey) {
  if (survey.faults().empty()) {
    table.add({"slow", survey.measured_links() > 1 ? "none" : "cannot tell from one link"});
  }
  for (int index = 0; index < std::min(survey.faults_size(), most_faults_shown); ++index) {
    const auto& fault = survey.faults(index);
    table.add({"slow", name_of_fault(fault) + ": " + figures_of_fault(fault)});
  }
  if (survey.faults_size() > most_faults_shown) {
    table.add(
        {"", fmt::format("and {} more; see --json", survey.faults_size() - most_faults_shown)});
  }
}

std::string render_links(const v1::LinkSurvey& survey) {
  if (survey.links().empty() || survey.links_size() > most_links_shown) return "";
  Table table({"BETWEEN", "AND", "BANDWIDTH", "LATENCY"});
  for (const auto& link : survey.links()) {
    table.add(
        {link.first(), link.second(), bandwidth_of(link.figures()), latency_of(link.figures())});
  }
  return "\n" + table.render(2);
}

}  // namespace

v1::LinkFigures ranked(std::vector<v1::LinkFigures> links, std::size_t place) {
  const auto nth = links.begin() + static_cast<std::ptrdiff_t>(place);
  v1::LinkFigures figures;
  std::ranges::nth_element(links, nth, std::greater(), &v1::LinkFigures::bytes_per_second);
  figures.set_bytes_per_second(nth->bytes_per_second());
  std::ranges::nth_element(links, nth, std::less(), &v1::LinkFigures::latency_seconds);
  figures.set_latency_seconds(nth->latency_seconds());
  return figures;
}

std::string name_of_fault(const v1::LinkFault& fault) {
  const std::vector<std::string> ends(fault.ends().begin(), fault.ends().end());
  return (ends.size() == 1 ? "node " : "link ") + join(ends, " - ");
}

std::string figures_of_fault(const v1::LinkFault& fault) {
  return fmt::format("{} ({:.{}f}% of typical), latency {} ({:.1f} times typical)",
                     bandwidth_of(fault.figures()), 100 * fault.relative_bandwidth(),
                     fault.relative_bandwidth() < 0.1 ? 1 : 0, latency_of(fault.figures()),
                     fault.relative_latency());
}

std::string summarize_links(const v1::BenchResult& result) {
  const auto& survey = result.link_survey();
  Table table;
  table.add({"answer", result.verified() ? "verified" : "WRONG: " + result.failure()});
  if (result.verified()) {
    table.add({"typical", fmt::format("{}, {} latency, of {}", bandwidth_of(survey.typical()),
                                      latency_of(survey.typical()),
                                      counted(survey.measured_links(), "link"))});
    add_faults(table, survey);
  }
  return fmt::format("links: {}, {}\n{}{}", describe_problem(result.request()),
                     counted(result.ranks(), "rank"), table.render(2), render_links(survey));
}

}  // namespace preheat
