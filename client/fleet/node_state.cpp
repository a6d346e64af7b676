#include "client/fleet/node_state.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <map>

#include "common/checks/drain_causes.h"

namespace preheat::client {
namespace {

std::optional<google::protobuf::Timestamp> parse_slurm_time(const std::string& text) {
  std::tm local{};
  if (strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &local) == nullptr) return std::nullopt;
  local.tm_isdst = -1;
  google::protobuf::Timestamp time;
  time.set_seconds(std::mktime(&local));
  return time;
}

/// Release 0.1.0 put no cause after the prefix.
v1::Fault::Cause cause_in(std::string_view reason) {
  if (const auto cause = checks::find_cause(reason.substr(0, reason.find(':')))) return *cause;
  return reason.find(" is slow") == std::string_view::npos ? v1::Fault::CAUSE_UNSPECIFIED
                                                           : v1::Fault::GPU_SLOW;
}

}  // namespace

bool NodeState::has(std::string_view base_or_flag) const {
  return std::ranges::count(split(state, "+"), base_or_flag) > 0;
}

bool NodeState::is_out() const {
  return has("drain") || has("down") || has("fail") || has("future") || has("invalid_reg");
}

bool NodeState::is_in_transition() const {
  return std::ranges::any_of(split(state, "+"), [](std::string_view flag) {
    return flag.starts_with("reboot") || flag.starts_with("power");
  });
}

std::vector<std::string> node_state_query() {
  return {"sinfo", "--all", "--noheader", "--Node",
          "--Format=NodeList:0|,StateComplete:0|,TimeStamp:0|,Reason:0"};
}

std::vector<NodeState> parse_node_states(std::string_view sinfo) {
  std::map<std::string, NodeState> by_name;
  for (const auto line : split(sinfo, "\n")) {
    const auto fields = split(line, "|");
    if (fields.size() < 4) continue;
    // The reason may hold the separator too.
    const auto reason = trim(line.substr(fields[2].data() + fields[2].size() + 1 - line.data()));
    const std::string name(trim(fields[0]));
    by_name[name] = {name, lower_case(trim(fields[1])), std::string(reason == "none" ? "" : reason),
                     parse_slurm_time(std::string(fields[2]))};
  }
  std::vector<NodeState> nodes;
  nodes.reserve(by_name.size());
  for (auto& [name, node] : by_name) nodes.push_back(std::move(node));
  return nodes;
}

std::optional<v1::Drain> own_drain(const NodeState& node) {
  const bool by_hand = node.reason.starts_with(by_hand_prefix);
  const auto prefix = by_hand ? by_hand_prefix : resumable_prefix;
  if (!node.is_out() || !node.reason.starts_with(prefix)) return std::nullopt;
  v1::Drain drain;
  drain.set_cause(cause_in(std::string_view(node.reason).substr(prefix.size())));
  drain.set_reason(printable(node.reason));
  drain.set_resume_by_hand(by_hand);
  if (node.reason_at) *drain.mutable_drained_at() = *node.reason_at;
  return drain;
}

bool is_only_drained(const NodeState& node) {
  // Whatever is not listed may be an order, also a flag that a later Slurm adds.
  constexpr std::array harmless{"idle",         "allocated",      "mixed",         "drain",
                                "completing",   "planned",        "blocked",       "reserved",
                                "maintenance",  "cloud",          "perfctrs",      "external",
                                "dynamic_norm", "dynamic_future", "not_responding"};
  return node.has("drain") && std::ranges::all_of(split(node.state, "+"), [&](auto flag) {
           return std::ranges::count(harmless, flag) > 0;
         });
}

}  // namespace preheat::client
