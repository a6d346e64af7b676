/// The kernels that a back end provides for the probes. nvcc and hipcc compile this as C++17.
#pragma once

#include <cstdint>

#include "kernels/backend/views.h"

namespace preheat::kernels::probes {

template <typename Real>
class Kernels {
 public:
  virtual ~Kernels() = default;

  /// Runs the chains of chains.h in every lane of the device, and returns the number of operations.
  virtual double start_chains(int batches) = 0;
  /// How many chains have ended on a wrong value since the last call.
  [[nodiscard]] virtual std::uint64_t take_wrong_chains() = 0;

  /// Sums the elements after `links` multiply-adds that each add 1. All sums up to a
  /// `finish_chained_sum` go into one result.
  virtual void start_chained_sum(backend::Segment<Real> segment, int links) = 0;
  [[nodiscard]] virtual double finish_chained_sum() = 0;
};

}  // namespace preheat::kernels::probes
