/// Folds an array into one value, in a single launch, at the speed of memory.
#pragma once

#include <algorithm>

#include "kernels/backend/operators.h"
#include "kernels/gpu/terms.cuh"

namespace preheat::kernels::gpu {

struct ReduceScratch {
  double* partials;           ///< One for each block.
  unsigned* finished_blocks;  ///< Zero before and after every launch.
  double* result;
  bool continues;  ///< Whether the result holds an earlier launch's, to be folded in.
};

/// Lane 0 gets the result.
template <typename Operator, typename Value>
__device__ Value fold_wave(Value value) {
#pragma unroll
  for (int lanes = wave_lanes / 2; lanes > 0; lanes /= 2) {
    value = Operator::combine(value, shuffle_down(value, lanes));
  }
  return value;
}

/// Thread 0 gets the result. Two calls need a barrier between them.
template <typename Operator, int threads>
__device__ double fold_block(double value) {
  __shared__ double wave_results[threads / wave_lanes];
  const int thread = static_cast<int>(threadIdx.x);
  value = fold_wave<Operator>(value);
  if (thread % wave_lanes == 0) wave_results[thread / wave_lanes] = value;
  __syncthreads();
  if (thread >= wave_lanes) return value;
  return fold_wave<Operator>(thread < threads / wave_lanes ? wave_results[thread]
                                                           : Operator::identity);
}

/// As a tree, for short dependencies. It stays in Real, so GPUs with slow fp64 keep up with memory.
template <typename Operator, int count, typename Real>
__device__ Real fold_terms(const Real* terms) {
  if constexpr (count == 1) {
    return terms[0];
  } else {
    return Operator::combine(fold_terms<Operator, count / 2>(terms),
                             fold_terms<Operator, count - count / 2>(terms + count / 2));
  }
}

/// True, in all of its threads, for the last block to store its partial result.
__device__ inline bool store_partial(double partial, const ReduceScratch& scratch) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    scratch.partials[blockIdx.x] = partial;
    is_last = count_in_order(scratch.finished_blocks, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  return is_last;
}

/// The last block to finish folds the others' results, in a fixed order, which saves a launch.
template <typename Operator, typename Shape, typename Terms>
__global__ void __launch_bounds__(Shape::threads)
    reduce_kernel(Terms source, std::int64_t count, ReduceScratch scratch) {
  double value = Operator::identity;
  std::int64_t first = blockIdx.x * Shape::chunk;
#pragma unroll 1
  for (; first + Shape::chunk <= count; first += gridDim.x * Shape::chunk) {
    typename Terms::Term terms[Shape::thread_terms];
    source.template load<Shape>(first, terms);
    value = Operator::combine(value, double{fold_terms<Operator, Shape::thread_terms>(terms)});
  }
  // At most one block has stopped short of the end, at the chunk that is not full.
  for (auto index = first + threadIdx.x; index < count; index += Shape::threads) {
    value = Operator::combine(value, double{source.at(index)});
  }
  if (!store_partial(fold_block<Operator, Shape::threads>(value), scratch)) return;

  // Volatile, because this compute unit's cache does not see what the others wrote.
  const volatile double* partials = scratch.partials;
  value = scratch.continues && threadIdx.x == 0 ? *scratch.result : Operator::identity;
  for (unsigned block = threadIdx.x; block < gridDim.x; block += Shape::threads) {
    value = Operator::combine(value, double{partials[block]});
  }
  value = fold_block<Operator, Shape::threads>(value);
  if (threadIdx.x == 0) *scratch.result = value;
}

template <typename Operator, typename Shape, typename Terms>
void launch_reduce(Terms source, std::int64_t count, const ReduceScratch& scratch,
                   std::int64_t max_blocks, Stream stream) {
  const auto blocks = static_cast<unsigned>(std::min(divide_up(count, Shape::chunk), max_blocks));
  reduce_kernel<Operator, Shape><<<blocks, Shape::threads, 0, stream>>>(source, count, scratch);
  check_launch();
}

}  // namespace preheat::kernels::gpu
