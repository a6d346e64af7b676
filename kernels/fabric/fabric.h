/// Moves and sums data in the memory of the ranks' devices, through MPI or NCCL.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/run/context.h"

namespace preheat::kernels::fabric {

/// Calls run in order with the device's work, and may return before they are done. An error in one
/// is known to that rank alone, so it is no TeamError.
class Fabric {
 public:
  virtual ~Fabric() = default;

  /// `count` floats or doubles, so many times over. Every rank must call it.
  virtual void sum(const void* from, void* to, std::uint64_t count, v1::Precision precision,
                   int iterations) = 0;
  /// Up to 1 GiB.
  virtual void send(int peer, const void* from, std::uint64_t bytes) = 0;
  virtual void receive(int peer, void* to, std::uint64_t bytes) = 0;
  /// Returns when all of that is done.
  virtual void finish() = 0;

  /// Every rank must call it, after the traffic: NCCL connects on first use.
  [[nodiscard]] virtual v1::Communication describe() const = 0;
};

/// The request's library, or the best that all ranks have. Throws a TeamError when the request's
/// cannot be used. `request` has its back end.
[[nodiscard]] v1::BenchRequest::Library choose_library(const v1::BenchRequest& request,
                                                       mpi::Team& team, backend::Device& device,
                                                       const run::Progress& progress);

/// Whether data passes through the host, because MPI does not take this GPU's memory.
[[nodiscard]] bool needs_staging(const v1::BenchRequest& request, const mpi::Team& team);

/// Every rank must call it. `request` has its library, and no message is over `largest_bytes`.
[[nodiscard]] std::unique_ptr<Fabric> connect(const v1::BenchRequest& request, mpi::Team& team,
                                              backend::Device& device, std::uint64_t largest_bytes);

/// The MPI in use, with buffers on the host.
[[nodiscard]] v1::Communication describe_mpi(const mpi::Team& team);

}  // namespace preheat::kernels::fabric
