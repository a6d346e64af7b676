/// What a fold combines: an array's elements, or something that is computed from them.
#pragma once

#include "kernels/gpu/runtime.cuh"

namespace preheat::kernels::gpu {

/// A block reads a chunk at a time: `loads` packs a thread, all in flight before the first is used.
template <typename Real, int block_threads, int thread_loads>
struct ChunkShape {
  static constexpr int threads = block_threads;
  static constexpr int loads = thread_loads;
  static constexpr int thread_terms = loads * Pack<Real>::size;
  static constexpr std::int64_t chunk = threads * thread_terms;
};

// Each kind of term gives this thread's part of the chunk that starts at `first`, or a single term.

template <typename Real>
struct Elements {
  using Term = Real;
  const Real* elements;

  template <typename Shape>
  __device__ void load(std::int64_t first, Real (&terms)[Shape::thread_terms]) const {
    constexpr int size = Pack<Real>::size;
    const Real* own = elements + first + threadIdx.x * size;
#pragma unroll
    for (int load = 0; load < Shape::loads; ++load) {
      const auto pack = Pack<Real>::read_only(own + load * Shape::threads * size);
#pragma unroll
      for (int index = 0; index < size; ++index) terms[load * size + index] = pack.values[index];
    }
  }

  __device__ Real at(std::int64_t index) const { return elements[index]; }
};

template <typename Real>
struct Products {
  using Term = Real;
  Elements<Real> left;
  Elements<Real> right;

  template <typename Shape>
  __device__ void load(std::int64_t first, Real (&terms)[Shape::thread_terms]) const {
    Real factors[Shape::thread_terms];
    left.template load<Shape>(first, terms);
    right.template load<Shape>(first, factors);
#pragma unroll
    for (int index = 0; index < Shape::thread_terms; ++index) terms[index] *= factors[index];
  }

  __device__ Real at(std::int64_t index) const { return left.at(index) * right.at(index); }
};

/// Each element after `links` multiply-adds, each of which adds 1.
template <typename Real>
struct Chained {
  using Term = Real;
  Elements<Real> elements;
  int links;
  Real one = 1;  ///< An argument, so that the compiler must multiply by it.

  template <typename Shape>
  __device__ void load(std::int64_t first, Real (&terms)[Shape::thread_terms]) const {
    elements.template load<Shape>(first, terms);
#pragma unroll 8
    for (int link = 0; link < links; ++link) {
#pragma unroll
      for (int index = 0; index < Shape::thread_terms; index += 2) {
        multiply_add_both(terms[index], terms[index + 1], one, Real{1});
      }
    }
  }

  __device__ Real at(std::int64_t index) const {
    Real term = elements.at(index);
#pragma unroll 1
    for (int link = 0; link < links; ++link) term = fma(term, one, Real{1});
    return term;
  }
};

}  // namespace preheat::kernels::gpu
