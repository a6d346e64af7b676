/// lib/preheat/mpi.so, the only part of preheat that links MPI. To build it for another MPI:
///
///   mpicc -O2 -shared -fPIC preheat_mpi.c -o mpi.so
#include "preheat_mpi.h"

#include <mpi.h>
#include <stddef.h>

typedef PreheatMpiHandle Handle;

static Handle start(int has_other_threads) {
  int provided = 0;
  MPI_Init_thread(NULL, NULL, has_other_threads ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE,
                  &provided);
  return (Handle)MPI_COMM_WORLD;
}

static void finish(void) { MPI_Finalize(); }

static void abort_all(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

static const char* version(void) {
  static char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(text, &length);
  return text;
}

static Handle split(Handle ranks, int group) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split((MPI_Comm)ranks, group, 0, &part);
  return (Handle)part;
}

static Handle split_by_node(Handle ranks) {
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split_type((MPI_Comm)ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part);
  return (Handle)part;
}

static void release(Handle ranks) {
  MPI_Comm communicator = (MPI_Comm)ranks;
  MPI_Comm_free(&communicator);
}

static int own_rank(Handle ranks) {
  int rank = 0;
  MPI_Comm_rank((MPI_Comm)ranks, &rank);
  return rank;
}

static int count_ranks(Handle ranks) {
  int size = 0;
  MPI_Comm_size((MPI_Comm)ranks, &size);
  return size;
}

static void send_bytes(Handle ranks, int peer, const void* from, int size) {
  MPI_Send(from, size, MPI_BYTE, peer, 0, (MPI_Comm)ranks);
}

static void receive_bytes(Handle ranks, int peer, void* to, int size) {
  MPI_Recv(to, size, MPI_BYTE, peer, 0, (MPI_Comm)ranks, MPI_STATUS_IGNORE);
}

static Handle start_send(Handle ranks, int peer, const void* from, int size) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(from, size, MPI_BYTE, peer, 0, (MPI_Comm)ranks, &request);
  return (Handle)request;
}

static Handle start_receive(Handle ranks, int peer, void* to, int size) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(to, size, MPI_BYTE, peer, 0, (MPI_Comm)ranks, &request);
  return (Handle)request;
}

static void wait_for(Handle handle) {
  MPI_Request request = (MPI_Request)handle;
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void barrier(Handle ranks) { MPI_Barrier((MPI_Comm)ranks); }

static void broadcast(Handle ranks, void* bytes, int size) {
  MPI_Bcast(bytes, size, MPI_BYTE, 0, (MPI_Comm)ranks);
}

static MPI_Datatype type_of(enum PreheatMpiReduction reduction) {
  switch (reduction) {
    case sum_float: return MPI_FLOAT;
    case sum_double:
    case max_double: return MPI_DOUBLE;
    case sum_int64: return MPI_INT64_T;
    case sum_uint64: return MPI_UINT64_T;
  }
  return MPI_DATATYPE_NULL;
}

static void all_reduce(Handle ranks, enum PreheatMpiReduction reduction, const void* from, void* to,
                       int count) {
  MPI_Allreduce(from == to ? MPI_IN_PLACE : from, to, count, type_of(reduction),
                reduction == max_double ? MPI_MAX : MPI_SUM, (MPI_Comm)ranks);
}

static void all_gather(Handle ranks, const void* from, int size, void* to) {
  MPI_Allgather(from, size, MPI_BYTE, to, size, MPI_BYTE, (MPI_Comm)ranks);
}

static void all_gather_uneven(Handle ranks, const void* from, int size, void* to, const int* sizes,
                              const int* offsets) {
  MPI_Allgatherv(from, size, MPI_BYTE, to, sizes, offsets, MPI_BYTE, (MPI_Comm)ranks);
}

const struct PreheatMpi preheat_mpi_1 = {
    .start = start,
    .finish = finish,
    .abort = abort_all,
    .version = version,
    .split = split,
    .split_by_node = split_by_node,
    .release = release,
    .rank = own_rank,
    .size = count_ranks,
    .send = send_bytes,
    .receive = receive_bytes,
    .start_send = start_send,
    .start_receive = start_receive,
    .wait = wait_for,
    .barrier = barrier,
    .broadcast = broadcast,
    .all_reduce = all_reduce,
    .all_gather = all_gather,
    .all_gather_uneven = all_gather_uneven,
};
