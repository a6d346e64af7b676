#include "kernels/links/diagnosis.h"

#include <algorithm>
#include <map>

#include "common/benchmarks/links.h"

namespace preheat::kernels::links {
namespace {

std::map<std::string, std::vector<v1::LinkFigures>> figures_by_node(
    const std::vector<v1::Link>& links) {
  std::map<std::string, std::vector<v1::LinkFigures>> by_node;
  for (const auto& link : links) {
    by_node[link.first()].push_back(link.figures());
    by_node[link.second()].push_back(link.figures());
  }
  return by_node;
}

v1::LinkFault fault_of(const std::vector<std::string>& ends, const v1::LinkFigures& figures,
                       const v1::LinkFigures& typical) {
  v1::LinkFault fault;
  fault.mutable_ends()->Add(ends.begin(), ends.end());
  *fault.mutable_figures() = figures;
  fault.set_relative_bandwidth(figures.bytes_per_second() / typical.bytes_per_second());
  fault.set_relative_latency(figures.latency_seconds() / typical.latency_seconds());
  return fault;
}

}  // namespace

v1::LinkFigures typical_of(const std::vector<v1::Link>& links) {
  std::size_t max_links_of_a_node = 0;
  for (const auto& [node, own] : figures_by_node(links)) {
    max_links_of_a_node = std::max(max_links_of_a_node, own.size());
  }
  std::vector<v1::LinkFigures> all;
  all.reserve(links.size());
  for (const auto& link : links) all.push_back(link.figures());
  return ranked(all, (links.size() - max_links_of_a_node) / 2);
}

bool is_slow(const v1::LinkFigures& link, const v1::LinkFigures& typical) {
  return link.bytes_per_second() < slow_link_bandwidth * typical.bytes_per_second() ||
         link.latency_seconds() > slow_link_latency * typical.latency_seconds();
}

std::vector<v1::LinkFault> diagnose(const std::vector<v1::Link>& links,
                                    const v1::LinkFigures& typical) {
  std::vector<v1::LinkFault> faults;
  std::map<std::string, v1::LinkFigures> bad_nodes;
  for (const auto& [node, own] : figures_by_node(links)) {
    const std::size_t slow =
        std::ranges::count_if(own, [&](const auto& link) { return is_slow(link, typical); });
    if (slow < 2 || 4 * slow < 3 * own.size()) continue;
    bad_nodes[node] = ranked(own, own.size() / 2);
    faults.push_back(fault_of({node}, bad_nodes[node], typical));
  }
  for (const auto& link : links) {
    // A node's fault must not hide a link that is much slower than the node's others.
    const auto explains = [&](const std::string& end) {
      const auto node = bad_nodes.find(end);
      return node != bad_nodes.end() &&
             link.figures().bytes_per_second() >= node->second.bytes_per_second() / 2;
    };
    if (explains(link.first()) || explains(link.second()) || !is_slow(link.figures(), typical)) {
      continue;
    }
    faults.push_back(fault_of({link.first(), link.second()}, link.figures(), typical));
  }
  std::ranges::stable_sort(faults, {}, &v1::LinkFault::relative_bandwidth);
  return faults;
}

}  // namespace preheat::kernels::links
