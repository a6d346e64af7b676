#include "daemon/health/verdict.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "common/checks/findings.h"

namespace preheat::daemon::health {
namespace {

/// A confirmed fault ranks above any unconfirmed one.
auto severity(const v1::Finding& finding) {
  constexpr std::array order{v1::PASS,    v1::BUSY, v1::COULD_NOT_TELL, v1::SLOW,
                             v1::MISSING, v1::HUNG, v1::WRONG_ANSWER};
  return std::pair(finding.blame(), std::ranges::find(order, finding.outcome()) - order.begin());
}

}  // namespace

void merge_findings(std::vector<v1::Finding>& findings, std::vector<v1::Finding> more) {
  for (auto& finding : more) {
    const auto kept = std::ranges::find(findings, checks::key_of(finding), checks::key_of);
    if (kept == findings.end()) {
      findings.push_back(std::move(finding));
      continue;
    }
    if (severity(finding) > severity(*kept)) kept->Swap(&finding);
    if (!finding.reason().empty()) kept->add_causes(finding.reason());
    kept->mutable_causes()->MergeFrom(finding.causes());
  }
}

v1::Verdict verdict_of(std::vector<v1::Finding> findings) {
  v1::Verdict verdict;
  if (findings.empty()) return verdict;
  const auto& worst = *std::ranges::max_element(findings, {}, severity);
  verdict.set_outcome(worst.outcome());
  verdict.set_blame(worst.blame());
  verdict.set_reason(worst.reason());
  const auto others = std::ranges::count(findings, worst.outcome(), &v1::Finding::outcome) - 1;
  if (worst.outcome() != v1::PASS && others > 0) {
    *verdict.mutable_reason() += fmt::format("; {} more with the same outcome", others);
  }
  verdict.set_reused(std::ranges::all_of(findings, &v1::Finding::reused));
  for (auto& finding : findings) *verdict.add_findings() = std::move(finding);
  return verdict;
}

}  // namespace preheat::daemon::health
