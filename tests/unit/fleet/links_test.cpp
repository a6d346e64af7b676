#include "common/benchmarks/links.h"

#include <set>

#include <gmock/gmock.h>

#include "kernels/links/diagnosis.h"
#include "kernels/links/schedule.h"

namespace preheat::kernels::links {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

void expect_disjoint(const Round& round) {
  std::set<int> members;
  for (const auto& [first, second] : round) members.insert({first, second});
  EXPECT_EQ(members.size(), 2 * round.size());
}

std::vector<Pair> pairs_of(int members, int rounds) {
  std::vector<Pair> pairs;
  for (int index = 0; index < rounds; ++index) {
    const auto round = tournament_round(members, index);
    expect_disjoint(round);
    pairs.insert(pairs.end(), round.begin(), round.end());
  }
  return pairs;
}

TEST(Schedule, EveryPairMeetsOnceInDisjointRounds) {
  for (int members = 2; members <= 33; ++members) {
    const auto pairs = pairs_of(members, rounds_for_all_pairs(members));
    EXPECT_EQ(std::ssize(pairs), members * (members - 1) / 2);
    EXPECT_EQ(std::set(pairs.begin(), pairs.end()).size(), pairs.size());
    for (const auto& [first, second] : pairs)
      EXPECT_TRUE(0 <= first && first < second && second < members);
  }
}

TEST(Schedule, SuspectsThatShareANodeTakeTurns) {
  const auto rounds = arrange({{0, 1}, {0, 2}, {3, 4}, {1, 2}});
  EXPECT_THAT(rounds, ElementsAre(Round{{0, 1}, {3, 4}}, Round{{0, 2}}, Round{{1, 2}}));
}

/// Links of 25 GB/s and 2 µs, until `spoil` has been at them.
std::vector<std::string> faults_among(int members, int rounds,
                                      const std::function<void(Pair, v1::LinkFigures&)>& spoil) {
  std::vector<v1::Link> links;
  for (const auto& pair : pairs_of(members, rounds)) {
    auto& link = links.emplace_back();
    link.set_first("n" + std::to_string(pair.first));
    link.set_second("n" + std::to_string(pair.second));
    link.mutable_figures()->set_bytes_per_second(25e9 - 1e8 * (pair.first % 7));
    link.mutable_figures()->set_latency_seconds(2e-6);
    spoil(pair, *link.mutable_figures());
  }
  std::vector<std::string> names;
  for (const auto& fault : diagnose(links, typical_of(links)))
    names.push_back(name_of_fault(fault));
  return names;
}

void halve_node_one(Pair pair, v1::LinkFigures& link) {
  if (pair.first == 1 || pair.second == 1) link.set_bytes_per_second(12.5e9);
}

TEST(Diagnose, MoreSwitchesOnTheWayAreNoFault) {
  EXPECT_THAT(faults_among(16, 15,
                           [](Pair pair, auto& link) {
                             if (pair.first < 2 && pair.second >= 2) link.set_latency_seconds(4e-6);
                           }),
              IsEmpty());
}

TEST(Diagnose, NamesANodeAndNotItsLinksOrItsPartners) {
  for (const int members : {3, 4, 5, 64}) {
    EXPECT_THAT(faults_among(members, rounds_for_all_pairs(members), halve_node_one),
                ElementsAre("node n1"));
  }
}

TEST(Diagnose, ThreeRoundsFindASlowNode) {
  EXPECT_THAT(faults_among(63, 3, halve_node_one), ElementsAre("node n1"));
}

TEST(Diagnose, NamesALinkBesideANodeTheWorstFirst) {
  EXPECT_THAT(faults_among(8, 7,
                           [](Pair pair, auto& link) {
                             halve_node_one(pair, link);
                             if (pair == Pair(2, 5)) link.set_bytes_per_second(1e9);
                             if (pair == Pair(3, 4)) link.set_latency_seconds(50e-6);
                           }),
              ElementsAre("link n2 - n5", "node n1", "link n3 - n4"));
}

TEST(Diagnose, ANodesLatencyDoesNotHideOneOfItsLinksThatCrawls) {
  EXPECT_THAT(faults_among(4, 3,
                           [](Pair pair, auto& link) {
                             if (pair.first == 1 || pair.second == 1)
                               link.set_latency_seconds(2e-5);
                             if (pair == Pair(1, 3)) link.set_bytes_per_second(1e6);
                           }),
              ElementsAre("link n1 - n3", "node n1"));
}

TEST(Diagnose, OneLinkHasNothingToBeHeldAgainst) {
  EXPECT_THAT(faults_among(2, 1, halve_node_one), IsEmpty());
}

}  // namespace
}  // namespace preheat::kernels::links
