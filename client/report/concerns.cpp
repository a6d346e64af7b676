#include "client/report/concerns.h"

#include <map>
#include <set>

#include "client/fleet/fleet.h"
#include "client/fleet/folding.h"
#include "common/benchmarks/definition.h"
#include "common/checks/summary.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {
namespace {

class Concerns {
 public:
  void add(const std::string& node, ConcernLevel level, const std::string& label,
           const std::string& text, double rank = 0) {
    const auto [place, is_new] = places_.try_emplace({label, text}, list_.size());
    if (is_new) list_.push_back({level, label, text, {}, rank});
    auto& nodes = list_[place->second].nodes;
    if (nodes.empty() || nodes.back() != node) nodes.push_back(node);
    if (level == ConcernLevel::fault) faulty_.insert(node);
  }

  [[nodiscard]] bool has_fault(const std::string& node) const { return faulty_.contains(node); }

  [[nodiscard]] std::vector<Concern> sorted() && {
    std::ranges::stable_sort(list_, {},
                             [](const Concern& each) { return std::pair(each.level, each.rank); });
    return std::move(list_);
  }

 private:
  std::vector<Concern> list_;
  std::map<std::pair<std::string, std::string>, std::size_t> places_;
  std::set<std::string> faulty_;
};

// A wrong answer spoils results unnoticed, where other faults only cost time.
constexpr double wrong_answer_rank = -2;
constexpr double verdict_rank = -1;

void add_verdict(Concerns& concerns, const v1::Report::Node& node) {
  const auto& name = node.status().name();
  for (const auto& finding : node.status().verdict().findings()) {
    const auto outcome = finding.outcome();
    if (outcome != v1::PASS) {
      concerns.add(name, is_fault(outcome) ? ConcernLevel::fault : ConcernLevel::note,
                   describe_outcome(outcome), finding.reason(),
                   outcome == v1::WRONG_ANSWER ? wrong_answer_rank : verdict_rank);
      continue;
    }
    for (const auto& cause : finding.causes()) {
      concerns.add(name, ConcernLevel::note, "driver",
                   fmt::format("{} passed, but {}", finding.device(), cause));
    }
  }
  if (!is_fault(node.status().verdict().outcome()) && !node.failed_checks().empty()) {
    const auto& last = node.failed_checks(0);
    concerns.add(name, ConcernLevel::note, "earlier fault",
                 fmt::format("{} failed, the last at {}: {}",
                             counted(node.failed_checks_size(), "recent check"),
                             format_time(last.finished_at()), last.reason()));
  }
}

void add_faults(Concerns& concerns, const std::string& name, const v1::BenchResult& result) {
  const auto benchmark = name_of(result.request().benchmark());
  const auto day = day_of(result.finished_at());
  if (!result.verified()) {
    concerns.add(
        name, ConcernLevel::fault, "wrong answer",
        fmt::format("{} at {}: {}", benchmark, format_time(result.finished_at()), result.failure()),
        wrong_answer_rank);
  }
  for (const auto& slow : result.stragglers()) {
    concerns.add(name, ConcernLevel::fault, "straggler",
                 fmt::format("{} slowed {} down on {}, at {:.0f}% of the other ranks' speed",
                             slow.gpu_uuid().empty() ? "the CPU" : slow.gpu_uuid(), benchmark, day,
                             100 * slow.relative_speed()),
                 slow.relative_speed());
  }
  for (const auto& finding : definition_of(result.request()).findings(result)) {
    concerns.add(name, ConcernLevel::fault, finding.label,
                 fmt::format("{} on {}: {}", finding.subject, day, finding.detail),
                 finding.relative_rate);
  }
}

void add_results(Concerns& concerns, const v1::Report::Node& node) {
  const auto& name = node.status().name();
  const auto current = current_results(node);
  for (const auto& result : node.results()) {
    if (std::ranges::count(current, &result) > 0) {
      add_faults(concerns, name, result);
    } else if (!result.verified()) {
      concerns.add(
          name, ConcernLevel::note, "earlier fault",
          fmt::format("{} gave a wrong answer at {}: {}", name_of(result.request().benchmark()),
                      format_time(result.finished_at()), result.failure()));
    }
  }
}

void add_node_problems(Concerns& concerns, const v1::Report::Node& node) {
  const auto& status = node.status();
  const auto note = [&](const char* label, const std::string& text) {
    concerns.add(status.name(), ConcernLevel::note, label, text);
  };
  for (const auto& why : node.unread())
    concerns.add(status.name(), ConcernLevel::unreachable, "unread", why);
  if (const auto* drain = open_drain(status.drain_history())) {
    note("drained", drain->resume_by_hand() ? "drained by preheat, until an operator resumes it"
                                            : "drained by preheat, until it is cured");
  }
  if (status.drain_history().capped()) {
    note("not drained", "it stays in service, since the cap on drained nodes is reached");
  }
  for (const auto& problem : status.problems()) note("problem", problem);
  for (const auto& part : status.disabled()) note("disabled", "preheat disable " + part);
  if (const auto& why = status.cache().unmanaged_reason(); !why.empty()) {
    note("caches", "jobs get no managed caches: " + why);
  }
  if (node.store_failing_users() > 0) {
    note("caches", "the shared store failed; preheat cache list --all says why");
  }
}

/// One for each node, with its worst rate.
void add_outliers(Concerns& concerns, const std::vector<Comparison>& comparisons) {
  struct Worst {
    double ratio = 1;
    std::string text;
    std::size_t count = 0;
  };
  std::map<std::string, Worst> nodes;
  for (const auto& comparison : comparisons) {
    for (const auto& reading : comparison.outliers()) {
      if (concerns.has_fault(reading.node)) continue;
      auto& worst = nodes[reading.node];
      ++worst.count;
      const double ratio = reading.rate / comparison.median;
      if (ratio >= worst.ratio) continue;
      worst.ratio = ratio;
      worst.text =
          fmt::format("{}{} at {:.0f}% of the median on {}: {} against {}",
                      reading.device.empty() ? "" : reading.device + " ", comparison.kind.name,
                      comparison.percent_of(reading), day_of(reading.measured_at),
                      format_rate(reading.rate, comparison.unit),
                      format_rate(comparison.median, comparison.unit));
    }
  }
  for (auto& [node, worst] : nodes) {
    if (worst.count > 1) worst.text += "; and " + counted(worst.count - 1, "more low rate");
    concerns.add(node, ConcernLevel::outlier, "below median", worst.text, worst.ratio);
  }
}

std::size_t count_nodes(const std::vector<Concern>& concerns, ConcernLevel level) {
  std::set<std::string> nodes;
  for (const auto& concern : concerns) {
    if (concern.level == level) nodes.insert(concern.nodes.begin(), concern.nodes.end());
  }
  return nodes.size();
}

}  // namespace

std::vector<Concern> find_concerns(const v1::Report& report,
                                   const std::vector<Comparison>& comparisons) {
  Concerns concerns;
  for (const auto& each : report.unanswered()) {
    const auto* error = each.kind() == v1::Unanswered::REFUSED ? "refused" : "error";
    concerns.add(each.node(), ConcernLevel::unreachable, is_silent(each) ? "no response" : error,
                 each.reason());
  }
  for (const auto& node : report.nodes()) {
    add_verdict(concerns, node);
    add_results(concerns, node);
    add_node_problems(concerns, node);
  }
  add_outliers(concerns, comparisons);
  return std::move(concerns).sorted();
}

ExitStatus exit_status_of(const v1::Report& report, const std::vector<Concern>& concerns) {
  if (count_nodes(concerns, ConcernLevel::fault) > 0) return ExitStatus::finding;
  for (const auto& node : report.nodes()) {
    if (!node.unread().empty()) return ExitStatus::could_not_tell;
  }
  return exit_status_of(std::vector(report.unanswered().begin(), report.unanswered().end()));
}

std::string sum_up(const v1::Report& report, const std::vector<Concern>& concerns) {
  std::vector<std::string> parts;
  const auto add = [&](std::size_t count, std::string_view what) {
    if (count == 0) return;
    parts.push_back(
        fmt::format("{} {}", parts.empty() ? counted(count, "node") : std::to_string(count), what));
  };
  const auto nodes_that = [&](const auto& condition) -> std::size_t {
    return std::ranges::count_if(report.nodes(), condition);
  };
  add(count_nodes(concerns, ConcernLevel::fault), "with a fault");
  add(nodes_that([](const auto& node) { return open_drain(node.status().drain_history()); }),
      "drained");
  for (const auto& [count, what] : count_unanswered(report.unanswered())) add(count, what);
  add(nodes_that([](const auto& node) { return !node.unread().empty(); }), "read only in part");
  add(count_nodes(concerns, ConcernLevel::outlier), "below the median");
  add(nodes_that([](const auto& node) {
        const auto outcome = node.status().verdict().outcome();
        return outcome != v1::PASS && !is_fault(outcome);
      }),
      "without a verdict");
  if (!parts.empty()) return join(parts, ", ");
  return report.nodes_size() == 1
             ? "The node passed its last check"
             : fmt::format("All {} nodes passed their last check", report.nodes_size());
}

}  // namespace preheat::client
