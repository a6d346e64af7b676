/// A stand-in for libnccl.so.2 over MPI, for the fake GPUs, whose memory is the host's.
///
/// FAKE_NCCL_FAULT  What goes wrong: "wrong" changes one element that the rank contributes, "lazy"
///                  leaves the last element of its sums unwritten, "slow" adds 0.1 s to each call,
///                  "hang" never returns from one, and "init" cannot connect.
/// FAKE_NCCL_RANKS  The ranks of MPI_COMM_WORLD that it happens to, as in "2,3".

#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "kernels/fabric/nccl_abi.h"

namespace {

namespace nccl = preheat::kernels::fabric::nccl;

constexpr int joining_tag = 77;
constexpr int system_error = 2;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

bool has_fault(const char* fault) {
  const auto ranks = ',' + variable("FAKE_NCCL_RANKS") + ',';
  return variable("FAKE_NCCL_FAULT") == fault &&
         ranks.find(',' + std::to_string(world_rank()) + ',') != std::string::npos;
}

void delay() {
  if (has_fault("slow")) usleep(100'000);
  while (has_fault("hang")) pause();
}

/// What a rank sends, which its own buffer does not show.
std::vector<char> outgoing(const void* from, std::size_t bytes) {
  std::vector<char> copy(static_cast<const char*>(from), static_cast<const char*>(from) + bytes);
  if (has_fault("wrong")) copy[bytes - 2] ^= 0x40;
  return copy;
}

MPI_Comm& ranks_of(nccl::Communicator communicator) {
  return *static_cast<MPI_Comm*>(communicator);
}

void log_channels() {
  if (variable("NCCL_DEBUG") != "INFO") return;
  std::FILE* log = std::fopen(variable("NCCL_DEBUG_FILE").c_str(), "a");
  if (log == nullptr) return;
  std::fprintf(log, "n:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/%s/0\n",
               variable("NCCL_IB_DISABLE") == "1" ? "Socket" : "IB");
  std::fclose(log);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int ncclGetVersion(int* code) {
  *code = 29901;
  return nccl::success;
}

const char* ncclGetErrorString(int /*status*/) { return "unhandled system error"; }

int ncclGetUniqueId(nccl::UniqueId* id) {
  const int root = world_rank();
  std::memcpy(id->bytes.data(), &root, sizeof root);
  return nccl::success;
}

int ncclCommInitRank(nccl::Communicator* made, int ranks, nccl::UniqueId id, int rank) {
  int root = 0;
  std::memcpy(&root, id.bytes.data(), sizeof root);
  std::vector<int> members(ranks, root);
  if (rank > 0) {
    MPI_Send(&rank, 1, MPI_INT, root, joining_tag, MPI_COMM_WORLD);
    MPI_Recv(members.data(), ranks, MPI_INT, root, joining_tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  for (int joined = 1; rank == 0 && joined < ranks; ++joined) {
    int other = 0;
    MPI_Status status;
    MPI_Recv(&other, 1, MPI_INT, MPI_ANY_SOURCE, joining_tag, MPI_COMM_WORLD, &status);
    members.at(other) = status.MPI_SOURCE;
  }
  for (int other = 1; rank == 0 && other < ranks; ++other) {
    MPI_Send(members.data(), ranks, MPI_INT, members[other], joining_tag, MPI_COMM_WORLD);
  }
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, ranks, members.data(), &group);
  *made = new MPI_Comm;
  MPI_Comm_create_group(MPI_COMM_WORLD, group, joining_tag + 1, &ranks_of(*made));
  log_channels();
  return has_fault("init") ? system_error : nccl::success;
}

int ncclCommDestroy(nccl::Communicator communicator) {
  MPI_Comm_free(&ranks_of(communicator));
  delete &ranks_of(communicator);
  return nccl::success;
}

int ncclAllReduce(const void* from, void* to, std::size_t count, int type, int /*operation*/,
                  nccl::Communicator communicator, nccl::Stream /*stream*/) {
  delay();
  const std::size_t size = type == nccl::type_float64 ? 8 : 4;
  auto sum = outgoing(from, count * size);
  MPI_Allreduce(MPI_IN_PLACE, sum.data(), static_cast<int>(count),
                size == 8 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, ranks_of(communicator));
  std::memcpy(to, sum.data(), sum.size() - (has_fault("lazy") ? size : 0));
  return nccl::success;
}

int ncclSend(const void* from, std::size_t count, int /*type*/, int peer,
             nccl::Communicator communicator, nccl::Stream /*stream*/) {
  if (count > 8) delay();
  return MPI_Send(outgoing(from, count).data(), static_cast<int>(count), MPI_BYTE, peer, 0,
                  ranks_of(communicator));
}

int ncclRecv(void* to, std::size_t count, int /*type*/, int peer, nccl::Communicator communicator,
             nccl::Stream /*stream*/) {
  return MPI_Recv(to, static_cast<int>(count), MPI_BYTE, peer, 0, ranks_of(communicator),
                  MPI_STATUS_IGNORE);
}
}
// NOLINTEND(readability-identifier-naming)
