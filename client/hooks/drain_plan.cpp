#include "client/hooks/drain_plan.h"

#include <algorithm>
#include <map>

#include "common/text.h"

namespace preheat::client {
namespace {

constexpr std::string_view resumable_mark = "preheat: ";
constexpr std::string_view lasting_mark = "preheat (resume by hand): ";

}  // namespace

std::vector<NodeState> parse_nodes(std::string_view sinfo) {
  std::map<std::string_view, NodeState> by_name;
  for (const auto line : split(sinfo, "\n")) {
    const auto first = line.find('|');
    const auto second = line.find('|', first + 1);
    if (first == std::string_view::npos || second == std::string_view::npos) continue;
    const auto name = line.substr(0, first);
    const auto state = line.substr(first + 1, second - first - 1);
    const bool drained = state.starts_with("drain");
    by_name[name] = {std::string(name),
                     drained || state.starts_with("down") || state.starts_with("fail"), drained,
                     std::string(trim(line.substr(second + 1)))};
  }
  std::vector<NodeState> nodes;
  nodes.reserve(by_name.size());
  for (auto& [name, node] : by_name) nodes.push_back(std::move(node));
  return nodes;
}

bool calls_for_drain(const v1::Verdict& verdict, const v1::DrainPolicy& policy) {
  return policy.enabled() && verdict.blame() == v1::HARDWARE;
}

std::string drain_reason(const v1::Verdict& verdict) {
  const bool may_hide = verdict.outcome() == v1::WRONG_ANSWER || verdict.outcome() == v1::HUNG;
  auto reason =
      std::string(may_hide ? lasting_mark : resumable_mark) + printable(verdict.reason(), 300);
  std::ranges::replace(reason, '"', '\'');  // scontrol takes it for a quote.
  return reason;
}

bool was_drained_by_us(const NodeState& node) {
  return node.is_out &&
         (node.reason.starts_with(resumable_mark) || node.reason.starts_with(lasting_mark));
}

long room_under_cap(std::span<const NodeState> cluster, const v1::DrainPolicy& policy) {
  const auto share =
      static_cast<long>(policy.max_share() * static_cast<double>(cluster.size()) + 1e-9);
  const long cap = policy.max_nodes() > 0 ? policy.max_nodes() : std::max(1L, share);
  return cap - std::ranges::count_if(cluster, was_drained_by_us);
}

bool may_resume(const NodeState& node) {
  return node.is_drained && node.reason.starts_with(resumable_mark);
}

bool proves_health(const v1::Verdict& verdict) {
  return verdict.outcome() == v1::PASS &&
         std::ranges::all_of(verdict.findings(), [](const v1::Finding& finding) {
           return finding.outcome() == v1::PASS && !finding.reused();
         });
}

}  // namespace preheat::client
