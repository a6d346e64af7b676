/// Sums an array without any rounding, at nearly the speed of memory.
///
/// A thread keeps its sum in a few doubles, each of which catches the rounding errors of the one
/// before. Only what falls through all of them goes the slow way, into the block's ExactSum.
#pragma once

#include <algorithm>

#include "kernels/backend/exact_sum.h"
#include "kernels/gpu/terms.cuh"

namespace preheat::kernels::gpu {

template <int length>
struct Expansion {
  double parts[length] = {};

  /// Gives what could not be held: 0 as a rule, and NaN after an overflow or an infinity.
  __device__ double add(double value) {
#pragma unroll
    for (int index = 0; index < length; ++index) {
      const double sum = parts[index] + value;
      const double taken = sum - parts[index];
      value = (parts[index] - (sum - taken)) + (value - taken);
      parts[index] = sum;
    }
    return value;
  }

  /// Adds all of `values`, or none of them.
  template <typename Real, int count>
  __device__ bool try_add(const Real (&values)[count]) {
    Expansion tentative = *this;
    // A lost value shows in its bits, which spares the fp64 unit a comparison.
    long long lost = 0;
#pragma unroll
    for (int index = 0; index < count; ++index) {
      lost |= __double_as_longlong(tentative.add(values[index]));
    }
    if (lost == 0) *this = tentative;
    return lost == 0;
  }
};

__device__ __attribute__((noinline)) inline void deposit(double value, Tally* words) {
  backend::ExactSum::split(value, [&](int word, std::int64_t amount) {
    atomicAdd(words + word, static_cast<Tally>(amount));
  });
}

template <int length>
__device__ void deposit(Expansion<length>& own, Tally* words) {
#pragma unroll
  for (int index = 0; index < length; ++index) deposit(own.parts[index], words);
  own = {};
}

/// The threads' sums all fall into the same few words, so a wave merges them first.
template <int length>
__device__ void deposit_wave(Expansion<length>& own, Tally* words) {
  const int lane = static_cast<int>(threadIdx.x) % wave_lanes;
#pragma unroll 1
  for (int lanes = wave_lanes / 2; lanes > 0; lanes /= 2) {
    Expansion<length> other;
#pragma unroll
    for (int index = 0; index < length; ++index) {
      other.parts[index] = shuffle_down(own.parts[index], lanes);
    }
    if (lane < lanes && !own.try_add(other.parts)) deposit(other, words);
  }
  if (lane == 0) deposit(own, words);
}

/// Adds to `total`, the words of an ExactSum.
template <typename Shape, typename Real>
__global__ void __launch_bounds__(Shape::threads)
    exact_sum_kernel(Elements<Real> source, std::int64_t count, Tally* total) {
  static_assert(Shape::threads >= backend::ExactSum::word_count);
  __shared__ Tally words[backend::ExactSum::word_count];
  const int thread = static_cast<int>(threadIdx.x);
  if (thread < backend::ExactSum::word_count) words[thread] = 0;
  __syncthreads();

  Expansion<backend::expansion_length<Real>> own;
  std::int64_t first = blockIdx.x * Shape::chunk;
#pragma unroll 1
  for (; first + Shape::chunk <= count; first += gridDim.x * Shape::chunk) {
    Real terms[Shape::thread_terms];
    source.template load<Shape>(first, terms);
    if (own.try_add(terms)) continue;
    // Emptied too, or one stray value would make every later chunk fail.
    deposit(own, words);
#pragma unroll
    for (int index = 0; index < Shape::thread_terms; ++index) deposit(terms[index], words);
  }
  for (auto index = first + thread; index < count; index += Shape::threads) {
    const Real term[] = {source.at(index)};
    if (!own.try_add(term)) deposit(term[0], words);
  }
  deposit_wave(own, words);
  __syncthreads();

  if (thread >= backend::ExactSum::word_count || words[thread] == 0) return;
  // The carry moves up here, so the total's words grow with the blocks and not with the elements.
  const auto word = static_cast<std::int64_t>(words[thread]);
  const auto carry =
      thread + 1 < backend::ExactSum::limbs ? word >> backend::ExactSum::limb_bits : 0;
  atomicAdd(total + thread, static_cast<Tally>(word - carry * (backend::ExactSum::limb_mask + 1)));
  if (carry != 0) atomicAdd(total + thread + 1, static_cast<Tally>(carry));
}

template <typename Shape, typename Real>
void launch_exact_sum(const Real* elements, std::int64_t count, Tally* total,
                      std::int64_t max_blocks, Stream stream) {
  // More blocks than asked for, if one of them could otherwise overflow its words.
  const auto blocks = std::max(std::min(divide_up(count, Shape::chunk), max_blocks), count >> 29);
  exact_sum_kernel<Shape><<<static_cast<unsigned>(blocks), Shape::threads, 0, stream>>>(
      Elements<Real>{elements}, count, total);
  check_launch();
}

}  // namespace preheat::kernels::gpu
