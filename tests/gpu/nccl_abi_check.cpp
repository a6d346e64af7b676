/// Compiles only if kernels/fabric/nccl_abi.h agrees with NCCL's own header.

#include <nccl.h>

#include <type_traits>

#include "kernels/fabric/nccl_abi.h"

namespace preheat::kernels::fabric::nccl {

/// Our name for one of NCCL's types.
template <typename Type>
Type ours(Type);
template <typename Enum>
requires(std::is_enum_v<Enum> && sizeof(Enum) == sizeof(int)) int ours(Enum);
UniqueId ours(ncclUniqueId);
UniqueId* ours(ncclUniqueId*);
Communicator ours(ncclComm_t);
Communicator* ours(ncclComm_t*);
Stream ours(cudaStream_t);

template <typename Type>
using Argument = decltype(ours(Type{}));

template <typename Result, typename... Arguments>
auto translate(Result (*)(Arguments...)) -> Argument<Result> (*)(Argument<Arguments>...);

#define SAME_SIGNATURE(member, theirs) \
  static_assert(std::is_same_v<decltype(Functions::member), decltype(translate(&(theirs)))>)

SAME_SIGNATURE(get_version, ncclGetVersion);
SAME_SIGNATURE(get_unique_id, ncclGetUniqueId);
SAME_SIGNATURE(comm_init_rank, ncclCommInitRank);
SAME_SIGNATURE(comm_destroy, ncclCommDestroy);
SAME_SIGNATURE(all_reduce, ncclAllReduce);
SAME_SIGNATURE(send, ncclSend);
SAME_SIGNATURE(recv, ncclRecv);
SAME_SIGNATURE(get_error_string, ncclGetErrorString);
SAME_SIGNATURE(get_last_error, ncclGetLastError);

static_assert(sizeof(UniqueId) == sizeof(ncclUniqueId));
static_assert(alignof(UniqueId) == alignof(ncclUniqueId));
static_assert(std::is_trivially_copyable_v<UniqueId>);
static_assert(success == ncclSuccess && operation_sum == ncclSum);
static_assert(type_uint8 == ncclUint8 && type_float32 == ncclFloat32 &&
              type_float64 == ncclFloat64);

}  // namespace preheat::kernels::fabric::nccl
