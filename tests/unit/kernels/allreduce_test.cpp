#include <set>

#include <gtest/gtest.h>

#include "common/benchmarks/hang.h"
#include "kernels/allreduce/node_search.h"
#include "kernels/backend/patterns.h"
#include "kernels/fabric/transport.h"
#include "kernels/links/members.h"

namespace preheat::kernels {
namespace {

using Nodes = std::set<int>;

/// A pair runs at 100, or at `bad_rate` with a bad node.
Nodes search(int nodes, const Nodes& bad, double bad_rate, int* rounds = nullptr) {
  const auto measure = [&](const links::Round& round) {
    if (rounds != nullptr) ++*rounds;
    std::vector<double> rates;
    Nodes busy;
    for (const auto& [first, second] : round) {
      EXPECT_TRUE(busy.insert(first).second && busy.insert(second).second);
      rates.push_back(bad.contains(first) || bad.contains(second) ? bad_rate : 100);
    }
    return rates;
  };
  Nodes found;
  for (const auto& each : allreduce::find_bad_nodes(nodes, 0.7, measure)) found.insert(each.node);
  return found;
}

TEST(NodeSearch, FindsAnyOneSlowOrWrongNode) {
  for (int nodes = 3; nodes < 10; ++nodes) {
    EXPECT_EQ(search(nodes, {}, 0), Nodes{});
    for (int bad = 0; bad < nodes; ++bad) {
      EXPECT_EQ(search(nodes, {bad}, 50), Nodes{bad}) << nodes;
      EXPECT_EQ(search(nodes, {bad}, 0), Nodes{bad}) << nodes;
      EXPECT_EQ(search(nodes, {bad}, 80), Nodes{}) << nodes;
    }
  }
}

TEST(NodeSearch, ClearsAGoodNodeBetweenTwoBadOnesInFewRounds) {
  int rounds = 0;
  EXPECT_EQ(search(1001, {7, 9, 500}, 10, &rounds), (Nodes{7, 9, 500}));
  EXPECT_LE(rounds, 4);
}

TEST(NodeSearch, BlamesNobodyWhenAllPairsAreWrong) { EXPECT_EQ(search(4, {0, 2}, 0), Nodes{}); }

TEST(AllReduceData, TheExpectedSumIsThatOfTheRanksElements) {
  float sum = 0;
  for (int rank = 0; rank < 32768; ++rank) sum += backend::array_element<float>(99 + rank);
  EXPECT_EQ(sum, backend::array_element<float>(99, 32768));
}

TEST(Transport, IsReadFromNcclsLog) {
  const auto* log =
      "n1:7:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM/read\n"
      "n1:7:9 [0] NCCL INFO Channel 01/0 : 0[0] -> 8[0] [send] via NET/IB/3(2)/GDRDMA\n"
      "n1:7:9 [0] NCCL INFO Channel 01/0 : 8[0] -> 0[0] [receive] via NET/IB/0/GDRDMA\n"
      "n1:7:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 2[2] via P2P/direct pointer\n"
      "n1:7:9 [0] NCCL INFO GPU 0 / HCA 1 connected via C2C link\n via \n";
  EXPECT_EQ(fabric::nccl_transports(log),
            (std::set<std::string>{"NET/IB/GDRDMA", "P2P/CUMEM/read", "P2P/direct"}));
  EXPECT_EQ(fabric::nccl_version_text(22809), "2.28.9");
  EXPECT_EQ(fabric::nccl_version_text(2708), "2.7.8");
}

TEST(Transport, IsReadFromMpi) {
  const auto open_mpi = fabric::parse_mpi_version("Open MPI v4.1.4, package: Debian OpenMPI");
  EXPECT_EQ(open_mpi.library() + '|' + open_mpi.version(), "Open MPI|4.1.4");
  const auto mpich = fabric::parse_mpi_version("MPICH Version:\t4.0.2");
  EXPECT_EQ(mpich.library() + '|' + mpich.version(), "MPICH|4.0.2");
  EXPECT_EQ(fabric::open_mpi_transport("1 /l/mca_btl_tcp.so\n2 /l/mca_btl_self.so\n"
                                       "3 /l/mca_pml_ob1.so\n4 /l/mca_btl_tcp.so\n"),
            "pml/ob1, btl/tcp");
}

TEST(LinkMembers, GpusMeetTheSameGpuOfOtherNodes) {
  const auto members = links::choose_members({"a", "b", "a", "b", "b"}, /*between_gpus=*/true);
  EXPECT_EQ(members.all[4].name, "b/gpu2");
  EXPECT_EQ(members.pair_up({{0, 1}}), (links::Round{{0, 1}, {2, 3}}));
  EXPECT_EQ(links::choose_members({"a", "b", "a"}, /*between_gpus=*/false).all.size(), 2U);
}

/// For each rank of n1, n1, n2 and n2: its step, negated if it is not waiting, or 0 if it is
/// silent.
std::string hang_of(const std::vector<int>& steps) {
  v1::RankHosts ranks;
  std::vector<v1::Stall> stalls;
  for (std::size_t rank = 0; rank < steps.size(); ++rank) {
    ranks.add_hosts(rank < 2 ? "n1" : "n2");
    if (steps[rank] == 0) continue;
    auto& stall = stalls.emplace_back();
    stall.set_rank(static_cast<std::uint32_t>(rank));
    stall.set_waiting(steps[rank] > 0);
    stall.set_steps(std::abs(steps[rank]));
  }
  return describe_hang(ranks, stalls);
}

TEST(Hang, NamesTheCauseAndNotThoseThatWaitForIt) {
  EXPECT_EQ(hang_of({5, 4, 0, 0}),
            "the run hung: ranks 2, 3 on n2 did not arrive (no sign of life)");
  EXPECT_TRUE(
      hang_of({5, -4, 4, 5}).starts_with("the run hung: rank 1 on n1 did not arrive (stuck"));
  EXPECT_TRUE(hang_of({5, 4, 4, 5}).starts_with("the run hung: ranks 1, 2 on n[1-2] did not"));
  EXPECT_TRUE(hang_of({5, 5, 5, 5}).starts_with("the run hung: every rank arrived"));
}

}  // namespace
}  // namespace preheat::kernels
