#include "kernels/allreduce/node_search.h"

#include <algorithm>

namespace preheat::kernels::allreduce {

std::vector<BadNode> find_bad_nodes(int nodes, double slow_fraction, const MeasurePairs& measure) {
  std::vector<double> best(nodes);
  std::vector<double> right_rates;
  const auto run = [&](const std::vector<links::Pair>& pairs) {
    for (const auto& round : links::arrange(pairs)) {
      const auto rates = measure(round);
      for (std::size_t index = 0; index < round.size(); ++index) {
        for (const int node : {round[index].first, round[index].second}) {
          best[node] = std::max(best[node], rates[index]);
        }
        if (rates[index] > 0) right_rates.push_back(rates[index]);
      }
    }
  };

  std::vector<links::Pair> pairs{{0, nodes - 1}};
  for (int node = 1; node < nodes; ++node) pairs.emplace_back(node - 1, node);
  run(pairs);
  if (right_rates.empty()) return {};  // With no good node, none can be told from the others.
  // A bad node spoils two pairs, so the median leaves out the two slowest.
  std::ranges::sort(right_rates, std::greater());
  const double typical = right_rates[(std::max<std::size_t>(right_rates.size(), 3) - 3) / 2];

  const auto is_good = [&](int node) { return best[node] > slow_fraction * typical; };
  std::vector<int> good;
  std::vector<int> suspects;
  for (int node = 0; node < nodes; ++node) (is_good(node) ? good : suspects).push_back(node);
  pairs.clear();
  for (std::size_t index = 0; index < suspects.size(); ++index) {
    pairs.emplace_back(std::minmax(suspects[index], good[index % good.size()]));
  }
  run(pairs);

  std::vector<BadNode> bad;
  for (const int node : suspects) {
    if (!is_good(node)) bad.push_back({node, best[node], best[node] / typical});
  }
  return bad;
}

}  // namespace preheat::kernels::allreduce
