#include "client/fleet/folding.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "common/host_list.h"
#include "common/text.h"

namespace preheat::client {
namespace {

struct Group {
  std::string text;
  int severity = 0;
  std::vector<std::string> nodes;
};

std::vector<Group> group(const std::vector<NodeText>& texts) {
  std::vector<Group> groups;
  std::map<std::string_view, std::size_t> places;
  for (const auto& entry : texts) {
    const auto [place, is_new] = places.emplace(entry.text, groups.size());
    if (is_new) groups.push_back({entry.text, entry.severity, {}});
    groups[place->second].nodes.push_back(entry.node);
  }
  std::ranges::stable_sort(
      groups, {}, [](const Group& each) { return std::pair(-each.severity, each.nodes.size()); });
  return groups;
}

}  // namespace

std::string describe_nodes(const std::vector<std::string>& nodes) {
  return nodes.size() == 1 ? nodes[0]
                           : fmt::format("{} ({} nodes)", fold_hosts(nodes), nodes.size());
}

std::string render_folded(const std::vector<NodeText>& texts) {
  std::string text;
  for (const auto& each : group(texts)) {
    text += describe_nodes(each.nodes) + "\n";
    for (const auto line : split(each.text, "\n")) text += "  " + printable(line) + "\n";
  }
  return text;
}

bool is_silent(const v1::Unanswered& node) {
  return !node.responded() && node.kind() == v1::Unanswered::KIND_UNSPECIFIED;
}

std::vector<std::pair<std::size_t, std::string_view>> count_unanswered(
    const google::protobuf::RepeatedPtrField<v1::Unanswered>& unanswered) {
  const auto silent = std::ranges::count_if(unanswered, is_silent);
  const auto refused =
      std::ranges::count(unanswered, v1::Unanswered::REFUSED, &v1::Unanswered::kind);
  return {{silent, "without a response"},
          {refused, "refused the request"},
          {unanswered.size() - silent - refused, "responded with an error"}};
}

std::string render_unanswered(const std::vector<v1::Unanswered>& unanswered) {
  std::vector<NodeText> reasons;
  reasons.reserve(unanswered.size());
  for (const auto& each : unanswered) {
    reasons.push_back({each.node(), each.reason(), is_silent(each) ? 1 : 0});
  }
  std::string text;
  for (const auto& each : group(reasons)) {
    text += fmt::format("{}{}: {}\n", each.severity > 0 ? "No response from " : "",
                        describe_nodes(each.nodes), each.text);
  }
  return text;
}

}  // namespace preheat::client
