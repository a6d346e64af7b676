#include "common/benchmarks/hang.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "common/host_list.h"
#include "common/text.h"

namespace preheat {
namespace {

/// "ranks 8, 9 on gpu02".
std::string name_ranks(const std::set<int>& chosen, const v1::RankHosts& ranks) {
  constexpr std::size_t max_numbers = 8;
  std::vector<std::string> numbers;
  std::set<std::string> hosts;
  for (const int rank : chosen) {
    if (numbers.size() < max_numbers) numbers.push_back(std::to_string(rank));
    if (rank >= 0 && rank < ranks.hosts_size()) hosts.insert(ranks.hosts(rank));
  }
  auto text = (chosen.size() == 1 ? "rank " : "ranks ") + join(numbers, ", ");
  if (chosen.size() > max_numbers) text += fmt::format(" and {} more", chosen.size() - max_numbers);
  return hosts.empty() ? text : text + " on " + fold_hosts({hosts.begin(), hosts.end()});
}

}  // namespace

std::string describe_hang(const v1::RankHosts& ranks, const std::vector<v1::Stall>& stalls) {
  std::set<int> silent;
  std::set<int> busy;
  std::set<int> behind;
  std::vector<std::string> causes;
  for (int rank = 0; rank < ranks.hosts_size(); ++rank) silent.insert(rank);
  const auto furthest = std::ranges::max(stalls, {}, &v1::Stall::steps).steps();
  for (const auto& stall : stalls) {
    const auto rank = static_cast<int>(stall.rank());
    silent.erase(rank);
    if (!stall.waiting()) busy.insert(rank);
    if (stall.steps() < furthest) behind.insert(rank);
    if (!stall.failure().empty() && causes.empty()) {
      causes.push_back(fmt::format("{} failed: {}", name_ranks({rank}, ranks), stall.failure()));
    }
  }
  const auto name = [&](const std::set<int>& late, std::string_view why) {
    if (!late.empty()) {
      causes.push_back(fmt::format("{} did not arrive ({})", name_ranks(late, ranks), why));
    }
  };
  name(silent, "no sign of life");
  name(busy, "stuck outside communication, as on a GPU that hangs");
  // Otherwise those that are behind are only waiting for the ones above.
  if (causes.empty()) name(behind, "still waiting for an earlier message");
  if (causes.empty()) {
    causes.emplace_back(
        "every rank arrived, but their messages did not; preheat bench links tests each pair");
  }
  return printable("the run hung: " + join(causes, "; "));
}

}  // namespace preheat
