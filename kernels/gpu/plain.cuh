/// The kernels that make data and check answers: a cell at a time, and too simple to be wrong in
/// the way that a tuned kernel could be.
#pragma once

#include <algorithm>

#include "kernels/backend/patterns.h"
#include "kernels/gpu/runtime.cuh"

namespace preheat::kernels::gpu {

constexpr int plain_threads = 256;

/// Enough blocks to fill any GPU; the kernels loop over the rest.
inline dim3 plain_blocks(std::int64_t width, std::int64_t height = 1) {
  constexpr std::int64_t max_blocks = 8192;
  const auto across = std::min(divide_up(width, plain_threads), max_blocks);
  return {static_cast<unsigned>(across),
          static_cast<unsigned>(std::min(height, max_blocks / across))};
}

template <typename... Arguments>
void launch_plain(Stream stream, void (*kernel)(Arguments...), dim3 blocks,
                  Arguments... arguments) {
  kernel<<<blocks, plain_threads, 0, stream>>>(arguments...);
  check_launch();
}

template <typename Visit>
__device__ void for_each_index(std::int64_t count, Visit visit) {
  const auto stride = std::int64_t{gridDim.x} * plain_threads;
  for (auto index = std::int64_t{blockIdx.x} * plain_threads + threadIdx.x; index < count;
       index += stride) {
    visit(index);
  }
}

template <typename Real, typename Visit>
__device__ void for_each_cell(const backend::Tile<Real>& tile, Visit visit) {
  for (std::int64_t line = blockIdx.y; line < tile.height * tile.depth; line += gridDim.y) {
    const auto plane = tile.depth == 1 ? 0 : line / tile.height;
    const auto row = line - plane * tile.height;
    for_each_index(tile.width, [&](std::int64_t column) { visit(column, row, plane); });
  }
}

template <typename Value>
__device__ void add_to_tally(Value* tally, Value value) {
  __shared__ Value values[plain_threads];
  values[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x != 0) return;
#pragma unroll 1
  for (int thread = 1; thread < plain_threads; ++thread) value += values[thread];
  atomicAdd(tally, value);
}

template <typename Real>
__global__ void fill_segment_kernel(backend::Segment<Real> segment) {
  for_each_index(segment.count, [&](std::int64_t index) {
    segment.elements[index] = backend::element_of(segment, index);
  });
}

template <typename Real>
__global__ void count_altered_kernel(backend::Segment<Real> segment, Tally* tally) {
  Tally altered = 0;
  for_each_index(segment.count, [&](std::int64_t index) {
    if (segment.elements[index] != backend::element_of(segment, index)) ++altered;
  });
  add_to_tally(tally, altered);
}

template <typename Real>
__global__ void fill_tile_kernel(backend::Tile<Real> tile) {
  for_each_cell(tile, [&](std::int64_t column, std::int64_t row, std::int64_t plane) {
    tile.row(row, plane)[column] = backend::initial_cell<Real>(
        tile.first_column + column, tile.first_row + row, tile.first_plane + plane);
  });
}

/// Threads follow each other across the ends of rows, so even a face that is one cell wide reaches
/// its packed side in full lines.
template <typename Real>
__global__ void copy_tile_kernel(backend::Tile<Real> from, backend::Tile<Real> to) {
  for_each_index(from.width * from.height * from.depth, [&](std::int64_t index) {
    const auto line = index / from.width;
    const auto column = index % from.width;
    const auto row = line % from.height;
    const auto plane = line / from.height;
    to.row(row, plane)[column] = from.row(row, plane)[column];
  });
}

template <typename Real>
__global__ void reference_sweep_kernel(backend::Tile<Real> from, Real* to) {
  for_each_cell(from, [&](std::int64_t column, std::int64_t row, std::int64_t plane) {
    const Real* cell = from.row(row, plane) + column;
    const Real flat = (cell[-1] + cell[1]) + (cell[-from.pitch] + cell[from.pitch]);
    to[cell - from.cells] =
        from.is_3d() ? (flat + (cell[-from.plane_pitch] + cell[from.plane_pitch])) * (Real{1} / 6)
                     : flat / 4;
  });
}

template <typename Real>
__global__ void squared_distance_kernel(backend::Tile<Real> tile, const Real* other,
                                        double* tally) {
  double squares = 0;
  for_each_cell(tile, [&](std::int64_t column, std::int64_t row, std::int64_t plane) {
    const auto cell = tile.offset(row, plane) + column;
    const double change = tile.cells[cell] - other[cell];
    squares += change * change;
  });
  add_to_tally(tally, squares);
}

template <typename Real>
__global__ void digest_kernel(backend::Tile<Real> tile, Tally* tally) {
  Tally digest = 0;
  for_each_cell(tile, [&](std::int64_t column, std::int64_t row, std::int64_t plane) {
    digest += backend::digest_term(tile.row(row, plane)[column], tile.first_column + column,
                                   tile.first_row + row, tile.first_plane + plane);
  });
  add_to_tally(tally, digest);
}

}  // namespace preheat::kernels::gpu
