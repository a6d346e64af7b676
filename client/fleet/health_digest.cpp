#include "client/fleet/health_digest.h"

#include <algorithm>
#include <map>

#include "client/fleet/faults.h"
#include "client/fleet/fleet.h"
#include "client/fleet/folding.h"
#include "common/checks/findings.h"
#include "common/messages.h"
#include "common/table.h"

namespace preheat::client {
namespace {

/// Moves such a finding's time back to the first check that has had its outcome ever since.
v1::Verdict backdated(v1::Verdict verdict, std::span<const v1::Verdict> history) {
  for (auto& finding : *verdict.mutable_findings()) {
    if (!is_undated(finding)) continue;
    for (const auto& earlier : history) {
      const auto& findings = earlier.findings();
      const auto same = std::ranges::find(findings, checks::key_of(finding), checks::key_of);
      if (same == findings.end()) continue;
      if (same->outcome() == v1::PASS) break;
      if (same->outcome() == finding.outcome()) *finding.mutable_found_at() = same->found_at();
    }
  }
  return verdict;
}

/// Slurm has the last word. Without it, what the hooks last told the daemon.
std::optional<v1::Drain> current_drain(const NodeHealth& node) {
  if (!node.slurm.state.empty() || node.status == nullptr) return own_drain(node.slurm);
  const auto* drain = open_drain(node.status->drain_history());
  return drain == nullptr ? std::nullopt : std::optional(*drain);
}

std::string describe_fault(const v1::Fault& fault) {
  auto text = name_of(fault.cause());
  if (fault.has_first_seen_at()) text += " since " + format_time(fault.first_seen_at());
  if (fault.repeated()) text += ", again within a week";
  text += "; next step: " + checks::describe(fault.next_step());
  if (!fault.serial().empty()) text += "; serial " + fault.serial();
  return text;
}

std::string describe_slurm_state(const v1::HealthReport::Node& node) {
  auto text = node.slurm_state().empty() ? "unknown" : node.slurm_state();
  if (node.capped()) text += "; not drained, since the cap on drained nodes is reached";
  const auto& reason = node.slurm_reason();
  if (reason.empty()) return text;
  if (node.has_slurm_reason_at()) text += " since " + format_time(node.slurm_reason_at());
  // Our own reason mostly repeats a fault that is shown above.
  const bool is_shown = std::ranges::any_of(node.faults(), [&](const v1::Fault& fault) {
    return reason.find(": " + name_of(fault.cause()) + ": ") != std::string::npos;
  });
  if (is_shown && reason.starts_with(resumable_prefix)) return text + ", by preheat";
  if (is_shown && reason.starts_with(by_hand_prefix)) return text + ", by preheat; resume by hand";
  return text + ": " + reason;
}

std::string render_unhealthy_node(const v1::HealthReport::Node& node) {
  Table table;
  for (const auto& fault : node.faults()) {
    table.add({"Fault", fault.reason()});
    table.add({"", describe_fault(fault)});
  }
  for (const auto& suspicion : node.suspicions()) table.add({"Suspect", suspicion});
  if (!node.slurm_state().empty() || !node.slurm_reason().empty() || node.capped()) {
    table.add({"Slurm", describe_slurm_state(node)});
  }
  table.add({"Next", node.advice()});
  if (!node.next_command().empty()) table.add({"", node.next_command()});
  return printable(node.name()) + "\n" + table.render(2) + "\n";
}

std::string render_undecided(const v1::HealthReport& report) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [node, reason] :
       std::map(report.undecided().begin(), report.undecided().end())) {
    by_reason[reason].push_back(node);
  }
  std::string text;
  for (const auto& [reason, nodes] : by_reason) {
    text += fmt::format("Could not tell on {}: {}\n", describe_nodes(nodes), printable(reason));
  }
  return text;
}

std::string health_totals(const v1::HealthReport& report) {
  std::vector parts{fmt::format("{} unhealthy", counted(report.nodes_size(), "node")),
                    fmt::format("{} healthy", report.healthy_count())};
  const auto add = [&](std::size_t count, std::string_view what) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, what));
  };
  add(report.undecided().size(), "could not tell");
  add(report.unchecked_size(), "not checked yet");
  for (const auto& [count, what] : count_unanswered(report.unanswered())) add(count, what);
  return join(parts, ", ") + "\n";
}

}  // namespace

void add_node_health(v1::HealthReport& report, const NodeHealth& node,
                     std::span<const v1::Verdict> history) {
  const auto& status = node.status == nullptr ? v1::NodeStatus::default_instance() : *node.status;
  const auto& findings = status.verdict().findings();
  v1::HealthReport::Node entry;
  for (auto& fault : confirmed_faults(backdated(status.verdict(), history))) {
    *entry.add_faults() = std::move(fault);
  }
  for (const auto& finding : findings) {
    if (is_fault(finding.outcome()) && finding.faults().empty() && !is_undated(finding)) {
      entry.add_suspicions(finding.reason());
    }
  }
  const auto drain = current_drain(node);
  if (entry.faults().empty() && entry.suspicions().empty() && !drain) {
    if (node.status == nullptr) return;
    const auto undecided = std::ranges::find(findings, v1::COULD_NOT_TELL, &v1::Finding::outcome);
    if (undecided != findings.end()) {
      (*report.mutable_undecided())[node.name] = undecided->reason();
    } else if (std::ranges::count(findings, v1::PASS, &v1::Finding::outcome) == 0) {
      report.add_unchecked(node.name);
    } else {
      report.set_healthy_count(report.healthy_count() + 1);
    }
    return;
  }

  entry.set_name(node.name);
  entry.set_slurm_state(printable(node.slurm.state));
  entry.set_slurm_reason(drain ? drain->reason() : printable(node.slurm.reason));
  if (node.slurm.reason_at) {
    *entry.mutable_slurm_reason_at() = *node.slurm.reason_at;
  } else if (drain && drain->has_drained_at()) {
    *entry.mutable_slurm_reason_at() = drain->drained_at();
  }
  entry.set_capped(status.drain_history().capped() && !node.slurm.is_out());
  const auto [advice, command] = advise(node);
  entry.set_advice(advice);
  entry.set_next_command(command);
  *report.add_nodes() = std::move(entry);
}

std::string render_health(const v1::HealthReport& report) {
  std::string text;
  for (const auto& node : report.nodes()) text += render_unhealthy_node(node);
  text += render_unanswered({report.unanswered().begin(), report.unanswered().end()}) +
          render_undecided(report);
  if (!report.unchecked().empty()) {
    text += fmt::format("Not checked yet: {}\n",
                        describe_nodes({report.unchecked().begin(), report.unchecked().end()}));
  }
  if (!report.slurm_problem().empty()) {
    text += fmt::format("Slurm's states are missing: {}\n", printable(report.slurm_problem()));
  }
  return text + health_totals(report);
}

ExitStatus exit_status_of(const v1::HealthReport& report) {
  if (!report.nodes().empty()) return ExitStatus::finding;
  if (!report.undecided().empty()) return ExitStatus::could_not_tell;
  return exit_status_of(std::vector(report.unanswered().begin(), report.unanswered().end()));
}

}  // namespace preheat::client
