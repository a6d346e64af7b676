/// One Jacobi sweep, 5-point or 7-point, at the speed of a copy.
///
/// The cells to either side of a thread's pack come from lines that its neighbours load anyway, so
/// they cost no memory traffic, shared memory or shuffle.
#pragma once

#include <algorithm>

#include "kernels/backend/views.h"
#include "kernels/gpu/reduce.cuh"

namespace preheat::kernels::gpu {

/// A block's threads along a row and across rows, and the planes that it walks through in 3-D.
struct SweepShape {
  int across;
  int down;
  int planes = 1;
  /// In 3-D: whether stores leave the L2 cache to the planes that will be read again.
  bool is_streaming = false;
};

constexpr int max_sweep_threads = 512;
/// On an H100, patches of 1 or 4 rows are about 5% slower.
constexpr int patch_rows = 2;

/// Waves add to the norm in these slots, a cache line apart, so no barrier holds a block back and
/// no address is fought over.
constexpr int norm_slots = 64;
constexpr int norm_slot_pitch = backend::row_alignment_bytes / sizeof(double);

/// The squares of the changes that one thread has made.
template <typename Real, bool is_wanted>
struct Changes {
  Real squares = 0;

  __device__ Real note(Real before, Real after) {
    if constexpr (is_wanted) squares = fma(after - before, after - before, squares);
    return after;
  }

  /// Every thread of the block must call it.
  __device__ void add_to(double* norm) const {
    if constexpr (is_wanted) {
      const Real total = fold_wave<backend::Sum>(squares);
      const auto thread = threadIdx.y * blockDim.x + threadIdx.x;
      const auto slot = (blockIdx.x + blockIdx.y + thread / wave_lanes) % norm_slots;
      if (thread % wave_lanes == 0) atomicAdd(norm + slot * norm_slot_pitch, double{total});
    }
  }
};

// Every back end adds in these orders.

template <typename Real>
__device__ Real mean_of(Real left, Real right, Real above, Real below) {
  return Real{0.25} * ((left + right) + (above + below));
}

template <typename Real>
__device__ Real mean_of(Real left, Real right, Real above, Real below, Real front, Real back) {
  return rounded_product(((left + right) + (above + below)) + (front + back), Real{1} / 6);
}

/// A patch is one pack wide.
template <typename Real, typename Changes>
__device__ void sweep_full_patch(const Real* __restrict__ from, Real* __restrict__ to,
                                 std::int64_t pitch, Changes& changes) {
  constexpr int width = Pack<Real>::size;
  Pack<Real> packs[patch_rows + 2];
  Real lefts[patch_rows];
  Real rights[patch_rows];
#pragma unroll
  for (int row = -1; row <= patch_rows; ++row) packs[row + 1] = Pack<Real>::at(from + row * pitch);
#pragma unroll
  for (int row = 0; row < patch_rows; ++row) {
    lefts[row] = from[row * pitch - 1];
    rights[row] = from[row * pitch + width];
  }

#pragma unroll
  for (int row = 0; row < patch_rows; ++row) {
    const Real* centre = packs[row + 1].values;
    Pack<Real> means;
#pragma unroll
    for (int column = 0; column < width; ++column) {
      means.values[column] = changes.note(
          centre[column], mean_of(column == 0 ? lefts[row] : centre[column - 1],
                                  column == width - 1 ? rights[row] : centre[column + 1],
                                  packs[row].values[column], packs[row + 2].values[column]));
    }
    means.store(to + row * pitch);
  }
}

/// A patch that the tile's edge cuts short. The cells beyond it must not be written.
template <typename Real, typename Changes>
__device__ void sweep_cut_patch(const Real* __restrict__ from, Real* __restrict__ to,
                                std::int64_t pitch, int columns, int rows, Changes& changes) {
#pragma unroll 1
  for (int row = 0; row < rows; ++row) {
#pragma unroll 1
    for (int column = 0; column < columns; ++column) {
      const Real* cell = from + row * pitch + column;
      to[cell - from] = changes.note(*cell, mean_of(cell[-1], cell[1], cell[-pitch], cell[pitch]));
    }
  }
}

/// Blocks start in row order, so the rows that two of them share are still in the L2 cache for the
/// second, and memory sees each cell once.
template <bool with_norm, typename Real>
__global__ void __launch_bounds__(max_sweep_threads)
    sweep_2d_kernel(const Real* __restrict__ from, Real* __restrict__ to, std::int64_t pitch,
                    std::int64_t width, int height, double* norm) {
  constexpr int pack = Pack<Real>::size;
  const auto column = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * pack;
  const int row = static_cast<int>(blockIdx.y * blockDim.y + threadIdx.y) * patch_rows;
  const auto corner = row * pitch + column;
  const auto columns_left = width - column;
  const int rows_left = height - row;
  Changes<Real, with_norm> changes;
  if (columns_left >= pack && rows_left >= patch_rows) {
    sweep_full_patch(from + corner, to + corner, pitch, changes);
  } else if (columns_left > 0) {
    sweep_cut_patch(from + corner, to + corner, pitch,
                    columns_left < pack ? static_cast<int>(columns_left) : pack,
                    rows_left < patch_rows ? rows_left : patch_rows, changes);
  }
  changes.add_to(norm);
}

/// A thread walks one pack through a few planes, with the plane before and its own in registers.
/// The rows above and below were loaded by its neighbours one step earlier.
template <bool with_norm, bool is_streaming, typename Real>
__global__ void __launch_bounds__(max_sweep_threads)
    sweep_3d_kernel(const Real* __restrict__ from, Real* __restrict__ to, backend::Tile<Real> tile,
                    int block_planes, double* norm) {
  constexpr int width = Pack<Real>::size;
  const auto column = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * width;
  const auto row = blockIdx.y * blockDim.y + threadIdx.y;
  const int first_plane = static_cast<int>(blockIdx.z) * block_planes;
  Changes<Real, with_norm> changes;
  if (column < tile.width && row < tile.height) {
    const int columns = tile.width - column < width ? static_cast<int>(tile.width - column) : width;
    auto cell = tile.offset(row, first_plane) + column;
    auto front = Pack<Real>::at(from + cell - tile.plane_pitch);
    auto centre = Pack<Real>::at(from + cell);
#pragma unroll 2
    for (int left_over = min(block_planes, static_cast<int>(tile.depth) - first_plane);
         left_over > 0; --left_over, cell += tile.plane_pitch) {
      const auto back = Pack<Real>::at(from + cell + tile.plane_pitch);
      const auto above = Pack<Real>::at(from + cell - tile.pitch);
      const auto below = Pack<Real>::at(from + cell + tile.pitch);
      const Real left = from[cell - 1];
      const Real right = from[cell + columns];
      Pack<Real> means;
#pragma unroll
      for (int index = 0; index < width; ++index) {
        means.values[index] =
            mean_of(index == 0 ? left : centre.values[index - 1],
                    index == width - 1 ? right : centre.values[index + 1], above.values[index],
                    below.values[index], front.values[index], back.values[index]);
        if (index < columns) changes.note(centre.values[index], means.values[index]);
      }
      means.template store_first<is_streaming>(columns, to + cell);
      front = centre;
      centre = back;
    }
  }
  changes.add_to(norm);
}

template <bool is_streaming, typename Real>
auto sweep_3d_kernel_for(bool with_norm) {
  return with_norm ? sweep_3d_kernel<true, is_streaming, Real>
                   : sweep_3d_kernel<false, is_streaming, Real>;
}

/// A launch is at most this many blocks high or deep.
constexpr std::int64_t max_blocks_down = 65535;

/// Adds to `norm` unless it is null.
template <typename Real>
void launch_sweep(const backend::Tile<Real>& from, Real* to, SweepShape shape, double* norm,
                  Stream stream) {
  // A narrow tile, such as the rim beside a neighbour, gets higher blocks instead of idle threads.
  const auto packs = divide_up(from.width, Pack<Real>::size);
  for (; shape.across >= 2 * packs && shape.across > 8; shape.across /= 2) shape.down *= 2;
  const dim3 threads(shape.across, shape.down);
  const int block_rows = shape.down * (from.is_3d() ? 1 : patch_rows);
  const auto launch_rows = max_blocks_down * block_rows;
  const auto launch_planes = max_blocks_down * shape.planes;

  for (std::int64_t plane = 0; plane < from.depth; plane += launch_planes) {
    for (std::int64_t row = 0; row < from.height; row += launch_rows) {
      const auto part = from.planes(plane, std::min(launch_planes, from.depth - plane))
                            .rows(row, std::min(launch_rows, from.height - row));
      Real* target = to + (part.cells - from.cells);
      const dim3 blocks(static_cast<unsigned>(divide_up(packs, shape.across)),
                        static_cast<unsigned>(divide_up(part.height, block_rows)),
                        static_cast<unsigned>(divide_up(part.depth, shape.planes)));
      if (from.is_3d()) {
        const auto kernel = shape.is_streaming ? sweep_3d_kernel_for<true, Real>(norm)
                                               : sweep_3d_kernel_for<false, Real>(norm);
        kernel<<<blocks, threads, 0, stream>>>(part.cells, target, part, shape.planes, norm);
      } else {
        const auto kernel = norm ? sweep_2d_kernel<true, Real> : sweep_2d_kernel<false, Real>;
        kernel<<<blocks, threads, 0, stream>>>(part.cells, target, part.pitch, part.width,
                                               static_cast<int>(part.height), norm);
      }
      check_launch();
    }
  }
}

}  // namespace preheat::kernels::gpu
