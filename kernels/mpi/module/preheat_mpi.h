/// What preheat-bench asks of MPI. It is in C and has none of MPI's types, so that a site can build
/// the module for its own MPI with nothing but mpicc.
#pragma once

#include <stdint.h>

/// A communicator or a request, which MPIs keep as a pointer or as an int.
typedef intptr_t PreheatMpiHandle;

enum PreheatMpiReduction { sum_float, sum_double, sum_int64, sum_uint64, max_double };

/// MPI's default error handler ends the whole job, so no call has a status. Sizes are in bytes.
/// The module exports one of these as `preheat_mpi_1`. Raise that number with each change here.
struct PreheatMpi {
  /// Returns the communicator of all ranks.
  PreheatMpiHandle (*start)(int has_other_threads);
  void (*finish)(void);
  void (*abort)(int status);
  const char* (*version)(void);

  PreheatMpiHandle (*split)(PreheatMpiHandle ranks, int group);
  PreheatMpiHandle (*split_by_node)(PreheatMpiHandle ranks);
  void (*release)(PreheatMpiHandle ranks);
  int (*rank)(PreheatMpiHandle ranks);
  int (*size)(PreheatMpiHandle ranks);

  void (*send)(PreheatMpiHandle ranks, int peer, const void* from, int size);
  void (*receive)(PreheatMpiHandle ranks, int peer, void* to, int size);
  /// These two return a request, which must be waited for once.
  PreheatMpiHandle (*start_send)(PreheatMpiHandle ranks, int peer, const void* from, int size);
  PreheatMpiHandle (*start_receive)(PreheatMpiHandle ranks, int peer, void* to, int size);
  void (*wait)(PreheatMpiHandle request);

  void (*barrier)(PreheatMpiHandle ranks);
  void (*broadcast)(PreheatMpiHandle ranks, void* bytes, int size);
  /// `from` may be `to`.
  void (*all_reduce)(PreheatMpiHandle ranks, enum PreheatMpiReduction reduction, const void* from,
                     void* to, int count);
  void (*all_gather)(PreheatMpiHandle ranks, const void* from, int size, void* to);
  void (*all_gather_uneven)(PreheatMpiHandle ranks, const void* from, int size, void* to,
                            const int* sizes, const int* offsets);
};
