#include "client/report/scaling.h"

#include "client/report/results.h"
#include "common/benchmarks/comparison.h"
#include "common/benchmarks/summary.h"
#include "common/error.h"
#include "common/host_list.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat::client {
namespace {

std::string describe_step(const v1::ScalingStep& step) {
  const auto& result = step.result();
  if (!step.has_result()) return "failed: " + step.error();
  if (!result.verified()) return "WRONG: " + result.failure();
  std::vector<std::string> parts{"verified"};
  std::set<std::string> slow;
  for (const auto& straggler : result.stragglers()) slow.insert(straggler.host());
  if (!slow.empty()) parts.push_back("straggler on " + fold_hosts({slow.begin(), slow.end()}));
  const auto findings = definition_of(result.request()).findings(result);
  if (!findings.empty()) parts.push_back(findings[0].label + ": " + findings[0].subject);
  if (findings.size() > 1) parts.push_back(fmt::format("and {} more", findings.size() - 1));
  return join(parts, ", ");
}

std::string heading_of(const v1::BenchResult& result) {
  const auto& request = result.request();
  auto text = fmt::format("{}: {}", name_of(request.benchmark()), describe_problem(request));
  if (definition_of(request).uses_device()) {
    text += fmt::format(", {}; {}", name_of(request.precision()), describe_hardware(result));
  }
  if (definition_of(request).divides_problem()) {
    text += request.scaling() == v1::BenchRequest::WEAK ? "; weak scaling" : "; strong scaling";
  }
  return printable(text) + "\n";
}

}  // namespace

std::set<unsigned> plan_node_counts(std::set<unsigned> wanted, unsigned fewest, unsigned nodes) {
  if (wanted.empty()) {
    if (nodes <= fewest) {
      fail(Fault::bad_input, "-w names {}, and scaling needs at least {}", counted(nodes, "node"),
           fewest + 1);
    }
    for (unsigned count = fewest; count < nodes; count *= 2) wanted.insert(count);
    wanted.insert(nodes);
  }
  if (wanted.size() < 2) fail(Fault::bad_input, "--nodes: give two numbers or more, such as 2,4");
  if (*wanted.begin() < fewest) {
    fail(Fault::bad_input, "--nodes: this benchmark needs at least {}", counted(fewest, "node"));
  }
  if (*wanted.rbegin() > nodes) {
    fail(Fault::bad_input, "--nodes: {} is more than the {} that -w names", *wanted.rbegin(),
         nodes);
  }
  return wanted;
}

void add_efficiencies(v1::ScalingReport& report) {
  const v1::ScalingStep* base = nullptr;
  for (auto& step : *report.mutable_steps()) {
    const auto rate = whole_run_rate(step.result());
    if (!step.result().verified() || !is_measured(rate.value)) continue;
    if (base == nullptr) base = &step;
    report.set_unit(rate.unit);
    step.set_rate(rate.value);
    step.set_speedup(rate.value / base->rate());
    step.set_efficiency(scaling_efficiency({base->rate()}, base->nodes(), rate, step.nodes()));
  }
}

bool has_finding(const v1::BenchResult& result) {
  return !result.verified() || !result.stragglers().empty() ||
         !definition_of(result.request()).findings(result).empty();
}

std::string render_scaling(const v1::ScalingReport& report) {
  std::string heading;
  Table table({"NODES", "RANKS", "TIME", "RATE", "SPEED-UP", "EFFICIENCY", "BOUND", "ANSWER"});
  for (const auto& step : report.steps()) {
    const auto& result = step.result();
    if (step.has_result()) heading = heading_of(result);
    table.add({std::to_string(step.nodes()),
               step.has_result() ? std::to_string(result.ranks()) : "-",
               result.has_seconds() ? format_seconds(result.seconds().median()) : "-",
               step.has_rate() ? format_rate(step.rate(), report.unit()) : "-",
               step.has_speedup() ? fmt::format("{:.2f}", step.speedup()) : "-",
               step.has_efficiency() ? fmt::format("{:.0f}%", 100 * step.efficiency()) : "-",
               result.has_limit() ? name_of(result.limit().bound()) : "-", describe_step(step)});
  }
  return heading + table.render(2);
}

}  // namespace preheat::client
