#include "kernels/links/schedule.h"

#include <algorithm>
#include <map>

namespace preheat::kernels::links {

int rounds_for_all_pairs(int members) { return members - 1 + members % 2; }

Round tournament_round(int members, int index) {
  // Members on a circle face each other across the diameter through `index`, who is left to meet
  // the one in the middle, if there is one.
  const int circle = rounds_for_all_pairs(members);
  Round round;
  if (circle < members) round.emplace_back(index, circle);
  for (int distance = 1; distance <= circle / 2; ++distance) {
    const int one = (index + distance) % circle;
    const int other = (index - distance + circle) % circle;
    round.emplace_back(std::min(one, other), std::max(one, other));
  }
  return round;
}

std::vector<Round> arrange(const std::vector<Pair>& pairs) {
  std::vector<Round> rounds;
  std::map<int, std::vector<bool>> busy;
  for (const auto& pair : pairs) {
    auto& first = busy[pair.first];
    auto& second = busy[pair.second];
    first.resize(rounds.size() + 1);
    second.resize(rounds.size() + 1);
    std::size_t index = 0;
    while (first[index] || second[index]) ++index;
    first[index] = second[index] = true;
    if (index == rounds.size()) rounds.emplace_back();
    rounds[index].push_back(pair);
  }
  return rounds;
}

}  // namespace preheat::kernels::links
