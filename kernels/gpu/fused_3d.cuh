/// Several 7-point sweeps in one pass through memory.
///
/// A block walks a rectangle through the planes, and keeps two planes for each sweep in registers.
/// A thread holds a patch of each, one pack wide. It gets the cells to its sides by shuffle, and
/// the rows above and below through shared memory. Each sweep spoils one more cell at every side,
/// so blocks overlap by the number of sweeps.
#pragma once

#include "kernels/gpu/fused_axis.cuh"
#include "kernels/gpu/sweep.cuh"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::gpu {

/// `across` divides the width of a wave. What a shuffle carries from one row of threads to the next
/// lands in the margins.
template <typename Number, int fused_sweeps, int threads_across, int threads_down, int thread_rows,
          int resident_blocks>
struct RectangleShape {
  using Real = Number;
  static constexpr int sweeps = fused_sweeps;
  static constexpr int across = threads_across;
  static constexpr int down = threads_down;
  static constexpr int rows = thread_rows;
  static constexpr int resident = resident_blocks;
  static constexpr int margin = margin_columns<Real, sweeps>;
  static constexpr int stored_columns = across * Pack<Real>::size - 2 * margin;
  static constexpr int stored_rows = down * rows - 2 * sweeps;
};

/// One thread of a block.
template <typename Shape>
class PatchWalker {
  using Real = typename Shape::Real;
  using Axis = FusedAxis<Shape::sweeps>;
  static constexpr int sweeps = Shape::sweeps;
  static constexpr int rows = Shape::rows;
  static constexpr int width = Pack<Real>::size;

  struct Patch {
    Pack<Real> packs[rows];
  };

 public:
  /// The first and last row of every thread's patch, in the plane that a sweep works on.
  struct Edges {
    Pack<Real> first[Shape::down][Shape::across];
    Pack<Real> last[Shape::down][Shape::across];
  };

  __device__ PatchWalker(const backend::Tile<Real>& from, Real* to, const Axis& block_columns,
                         const Axis& block_rows, const Axis& planes)
      : planes_(planes), pitch_(from.pitch), plane_pitch_(from.plane_pitch) {
    const int column = static_cast<int>(threadIdx.x) * width - Shape::margin;
    const int first_row = static_cast<int>(threadIdx.y) * rows - sweeps;
    const auto corner = from.offset(block_rows.first(), planes.first()) + block_columns.first();
    to_ = to + corner + from.offset(first_row) + column;
    stored_columns_ = min(block_columns.length() - column, width);
    const unsigned ring_columns = block_columns.template ring_bits<width>(column);
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      from_[row] = from.cells + corner + from.offset(block_rows.readable(first_row + row)) +
                   readable_pack<Real>(block_columns, column);
      if (block_rows.is_stored(first_row + row) && block_columns.is_stored(column)) {
        stored_rows_ |= 1U << row;
      }
      ring_cells_ |= (block_rows.is_ring(first_row + row) ? (1U << width) - 1 : ring_columns)
                     << row * width;
    }
  }

  /// Every thread of the block must call it.
  __device__ void walk(Edges (&edges)[sweeps]) const {
    Patch front[sweeps] = {};
    Patch centre[sweeps] = {};
    Patch ahead = load(-sweeps);
#pragma unroll 1
    for (int plane = -sweeps; plane < planes_.length() + sweeps; ++plane) {
      Patch back = ahead;
      ahead = load(plane + 1);
#pragma unroll
      for (int sweep = 0; sweep < sweeps; ++sweep) {
        edges[sweep].first[threadIdx.y][threadIdx.x] = centre[sweep].packs[0];
        edges[sweep].last[threadIdx.y][threadIdx.x] = centre[sweep].packs[rows - 1];
      }
      __syncthreads();
#pragma unroll
      for (int sweep = 0; sweep < sweeps; ++sweep) {
        Patch means = means_of(front[sweep], centre[sweep], back, edges[sweep]);
        keep_ring(means, centre[sweep], plane - sweep - 1);
        front[sweep] = centre[sweep];
        centre[sweep] = back;
        back = means;
      }
      if (plane >= sweeps) store(back, plane - sweeps);
      __syncthreads();
    }
  }

 private:
  __device__ Patch load(int plane) const {
    const auto offset = planes_.readable(plane) * plane_pitch_;
    Patch patch;
#pragma unroll
    for (int row = 0; row < rows; ++row)
      patch.packs[row] = Pack<Real>::read_only(from_[row] + offset);
    return patch;
  }

  __device__ void store(const Patch& patch, int plane) const {
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (stored_rows_ >> row & 1) {
        patch.packs[row].store_first(stored_columns_, to_ + plane * plane_pitch_ + row * pitch_);
      }
    }
  }

  __device__ static Patch means_of(const Patch& front, const Patch& centre, const Patch& back,
                                   const Edges& edges) {
    // The first and last row of threads get each other's edge, which only spoils the margins.
    const auto over = edges.last[(threadIdx.y + Shape::down - 1) % Shape::down][threadIdx.x];
    const auto under = edges.first[(threadIdx.y + 1) % Shape::down][threadIdx.x];
    Patch means;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const Real* own = centre.packs[row].values;
      const Real left = shuffle_up(own[width - 1], 1);
      const Real right = shuffle_down(own[0], 1);
      const auto above = row == 0 ? over : centre.packs[row - 1];
      const auto below = row == rows - 1 ? under : centre.packs[row + 1];
#pragma unroll
      for (int cell = 0; cell < width; ++cell) {
        means.packs[row].values[cell] =
            mean_of(cell == 0 ? left : own[cell - 1], cell == width - 1 ? right : own[cell + 1],
                    above.values[cell], below.values[cell], front.packs[row].values[cell],
                    back.packs[row].values[cell]);
      }
    }
    return means;
  }

  __device__ void keep_ring(Patch& means, const Patch& centre, int plane) const {
    const unsigned kept = planes_.is_ring(plane) ? ~0U : ring_cells_;
    if (kept == 0) return;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
#pragma unroll
      for (int cell = 0; cell < width; ++cell) {
        if (kept >> (row * width + cell) & 1) {
          means.packs[row].values[cell] = centre.packs[row].values[cell];
        }
      }
    }
  }

  const Axis& planes_;
  std::int64_t pitch_;
  std::int64_t plane_pitch_;
  const Real* from_[rows];
  Real* to_;
  int stored_columns_;
  /// A bit for each of the patch's rows, or cells.
  unsigned stored_rows_ = 0;
  unsigned ring_cells_ = 0;
};

template <typename Shape, typename Real>
__global__ void GPU_BLOCK_BOUNDS(Shape::across* Shape::down, Shape::resident)
    fused_3d_kernel(backend::Tile<Real> from, Real* to, stencil::Pass pass, int block_planes) {
  using Axis = FusedAxis<Shape::sweeps>;
  __shared__ typename PatchWalker<Shape>::Edges edges[Shape::sweeps];
  unsigned block = blockIdx.x;
  const Axis columns(block, Shape::stored_columns, from.width, from.first_column, pass.grid_width);
  const Axis rows(block, Shape::stored_rows, from.height, from.first_row, pass.grid_height);
  const Axis planes(block, block_planes, from.depth, from.first_plane, pass.grid_depth);
  PatchWalker<Shape>(from, to, columns, rows, planes).walk(edges);
}

template <typename Shape, typename Real>
void launch_fused_3d(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                     int block_planes, Stream stream) {
  const auto blocks = static_cast<unsigned>(divide_up(from.width, Shape::stored_columns) *
                                            divide_up(from.height, Shape::stored_rows) *
                                            divide_up(from.depth, block_planes));
  fused_3d_kernel<Shape>
      <<<blocks, dim3(Shape::across, Shape::down), 0, stream>>>(from, to, pass, block_planes);
  check_launch();
}

}  // namespace preheat::kernels::gpu
