#include "daemon/health/verdict.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "common/checks/findings.h"
#include "daemon/health/faults.h"

namespace preheat::daemon::health {
namespace {

/// A confirmed fault ranks above any unconfirmed one.
auto severity(const v1::Finding& finding) {
  constexpr std::array order{v1::PASS,    v1::BUSY,     v1::COULD_NOT_TELL,
                             v1::SLOW,    v1::UNUSABLE, v1::FAULTY,
                             v1::MISSING, v1::HUNG,     v1::WRONG_ANSWER};
  return std::pair(finding.blame(), std::ranges::find(order, finding.outcome()) - order.begin());
}

/// `kept` is at least as severe as `other`.
void absorb(v1::Finding& kept, const v1::Finding& other) {
  const auto add_cause = [&](const std::string& cause) {
    const bool is_new = cause != kept.reason() && std::ranges::count(kept.causes(), cause) == 0;
    if (is_new && !cause.empty()) kept.add_causes(cause);
  };
  add_cause(other.reason());
  std::ranges::for_each(other.causes(), add_cause);
  for (const auto& fault : other.faults()) {
    const auto same = std::ranges::find(*kept.mutable_faults(), fault.cause(), &v1::Fault::cause);
    if (same == kept.mutable_faults()->end()) {
      *kept.add_faults() = fault;
      continue;
    }
    same->set_next_step(std::max(same->next_step(), fault.next_step()));
    same->set_resume_by_hand(same->resume_by_hand() || fault.resume_by_hand());
  }
  if (kept.figures().empty()) *kept.mutable_figures() = other.figures();
}

}  // namespace

void merge_findings(std::vector<v1::Finding>& findings, std::vector<v1::Finding> more) {
  for (auto& finding : more) {
    add_implied_fault(finding);
    const bool is_remark = finding.outcome() == v1::OUTCOME_UNSPECIFIED;
    const auto kept = std::ranges::find(findings, checks::key_of(finding), checks::key_of);
    if (kept == findings.end()) {
      if (!is_remark) findings.push_back(std::move(finding));
      continue;
    }
    add_implied_fault(*kept);
    const auto rank = [](const auto& each) {
      return std::pair(severity(each), each.faults_size());
    };
    if (!is_remark && rank(finding) > rank(*kept)) kept->Swap(&finding);
    absorb(*kept, finding);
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
