#include "client/fleet/verdict_digest.h"

#include <algorithm>

#include "common/checks/summary.h"

namespace preheat::client {

int severity_of(const v1::Verdict& verdict) {
  if (verdict.outcome() == v1::PASS || verdict.outcome() == v1::OUTCOME_UNSPECIFIED) return 0;
  return verdict_exit_status(verdict) == ExitStatus::finding ? 2 : 1;
}

std::string describe_verdict(const v1::Verdict& verdict) {
  return describe_outcome(verdict.outcome()) + ": " + headline(verdict);
}

std::string render_fleet_verdicts(const Responses<v1::Verdict>& answers) {
  std::vector<NodeText> texts;
  for (const auto& [node, verdict] : answers.responded) {
    auto text = describe_verdict(verdict) + "\n";
    for (const auto& finding : verdict.findings()) {
      if (text.find(finding.reason()) == std::string::npos) text += finding.reason() + "\n";
    }
    texts.push_back({node, std::move(text), severity_of(verdict)});
  }
  return render_folded(texts);
}

ExitStatus exit_status_of(const Responses<v1::Verdict>& answers) {
  const auto some_node_has = [&](ExitStatus status) {
    return std::ranges::any_of(answers.responded, [&](const auto& each) {
      return verdict_exit_status(each.response) == status;
    });
  };
  if (some_node_has(ExitStatus::finding)) return ExitStatus::finding;
  if (some_node_has(ExitStatus::could_not_tell)) return ExitStatus::could_not_tell;
  return exit_status_of(answers.unanswered);
}

}  // namespace preheat::client
