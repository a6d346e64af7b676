/// A rank's two vectors, and the timing and verification of an all-reduce between them.
#pragma once

#include <cstdint>
#include <string>

#include "kernels/fabric/fabric.h"

namespace preheat::kernels::allreduce {

/// All ranks of the team get the same one.
struct Measurement {
  /// Without figures after a failure.
  v1::AllReduceSweep::Point point;
  /// Empty when every element was right on every rank.
  std::string failure;
  /// The host that a wrong answer came from, if that is evident.
  std::string blamed_host;
};

/// Of the bytes in one rank's vector, how many cross each rank's link.
[[nodiscard]] constexpr double bus_factor(int ranks) { return 2.0 * (ranks - 1) / ranks; }

class Vectors {
 public:
  /// Allocates, and does not communicate.
  Vectors(backend::Device& device, v1::Precision precision, std::uint64_t largest_bytes);

  /// Every rank of the team must call it. Each sample has new data, and is verified.
  [[nodiscard]] Measurement measure(mpi::Team& team, fabric::Fabric& fabric, std::uint64_t bytes,
                                    unsigned samples);

 private:
  template <typename Real>
  [[nodiscard]] Measurement measure_as(mpi::Team& team, fabric::Fabric& fabric, std::uint64_t bytes,
                                       unsigned samples);

  backend::Device& device_;
  v1::Precision precision_;
  backend::Memory input_;
  backend::Memory output_;
};

}  // namespace preheat::kernels::allreduce
