/// Which pairs are measured at the same time. Nobody is in two pairs of one round.
#pragma once

#include <utility>
#include <vector>

namespace preheat::kernels::links {

/// The lower number comes first.
using Pair = std::pair<int, int>;
using Round = std::vector<Pair>;

/// How many rounds it takes for each of `members` to meet every other.
[[nodiscard]] int rounds_for_all_pairs(int members);

/// Round `index` of a round-robin tournament. With an odd number of members, one sits out.
[[nodiscard]] Round tournament_round(int members, int index);

/// Spreads any pairs over rounds.
[[nodiscard]] std::vector<Round> arrange(const std::vector<Pair>& pairs);

}  // namespace preheat::kernels::links
