/// The part of NCCL's C interface that is used here, so that building needs no NCCL. RCCL has the
/// same one. tests/gpu/nccl_abi_check.cpp holds it against nccl.h.
#pragma once

#include <array>
#include <cstddef>

namespace preheat::kernels::fabric::nccl {

struct UniqueId {
  std::array<std::byte, 128> bytes;
};

using Communicator = void*;
using Stream = void*;

constexpr int success = 0;
constexpr int operation_sum = 0;
constexpr int type_uint8 = 1;
constexpr int type_float32 = 7;
constexpr int type_float64 = 8;

/// ncclGetVersion, ncclGetUniqueId and so on.
struct Functions {
  int (*get_version)(int* code);
  int (*get_unique_id)(UniqueId* id);
  int (*comm_init_rank)(Communicator* made, int ranks, UniqueId id, int rank);
  int (*comm_destroy)(Communicator communicator);
  int (*all_reduce)(const void* from, void* to, std::size_t count, int type, int operation,
                    Communicator communicator, Stream stream);
  int (*send)(const void* from, std::size_t count, int type, int peer, Communicator communicator,
              Stream stream);
  int (*recv)(void* to, std::size_t count, int type, int peer, Communicator communicator,
              Stream stream);
  const char* (*get_error_string)(int status);
  /// Null before 2.13.
  const char* (*get_last_error)(Communicator communicator);
};

}  // namespace preheat::kernels::fabric::nccl
