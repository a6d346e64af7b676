/// Multiply-adds and nothing else, at the speed of the arithmetic units.
#pragma once

#include "kernels/gpu/plain.cuh"
#include "kernels/probes/chains.h"

namespace preheat::kernels::gpu {

constexpr int chain_threads = 256;

/// Odd lanes mirror the even ones, or a compiler could do a whole wave's work in its scalar unit.
template <typename Real>
__global__ void __launch_bounds__(chain_threads)
    chains_kernel(probes::Chains<Real> chains, Tally* wrong) {
  const Real sign = threadIdx.x % 2 == 0 ? 1 : -1;
  const Real addend = sign * chains.addend;
  Real values[probes::chain_count];
#pragma unroll
  for (int chain = 0; chain < probes::chain_count; ++chain)
    values[chain] = sign * chains.starts[chain];
  constexpr int unrolled_links = 32;
#pragma unroll 1
  for (int first = 0; first < probes::chain_links; first += unrolled_links) {
#pragma unroll
    for (int link = 0; link < unrolled_links; ++link) {
#pragma unroll
      for (int chain = 0; chain < probes::chain_count; chain += 2) {
        multiply_add_both(values[chain], values[chain + 1], chains.factor, addend);
      }
    }
  }
  Tally misses = 0;
#pragma unroll
  for (int chain = 0; chain < probes::chain_count; ++chain) {
    misses += values[chain] != sign * chains.ends[chain];
  }
  if (misses > 0) atomicAdd(wrong, misses);
}

}  // namespace preheat::kernels::gpu
