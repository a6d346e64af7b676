/// Several 5-point sweeps in one pass through memory.
///
/// A wave walks down a strip of columns. For each sweep it keeps the last two rows in registers, so
/// every row that it loads yields a row of the first sweep, that one a row of the second, and so
/// on. Lanes swap their edge cells by shuffle. Each sweep spoils one more cell at the strip's sides
/// and ends, so strips overlap by the number of sweeps, and waves never wait for each other.
#pragma once

#include <algorithm>

#include "kernels/gpu/sweep.cuh"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::gpu {

/// A lane holds `packs` side by side, and loads `rows_ahead` rows before it needs them. The
/// compiler must leave registers for `resident` waves in each compute unit.
template <typename Real, int fused_sweeps, int lane_packs, int prefetched_rows, int resident_waves>
struct FusedShape {
  static constexpr int sweeps = fused_sweeps;
  static constexpr int packs = lane_packs;
  static constexpr int rows_ahead = prefetched_rows;
  static constexpr int resident = resident_waves;
  static constexpr int lane_cells = packs * Pack<Real>::size;
  /// The columns at each side of a strip that are not stored, in full packs.
  static constexpr int margin = divide_up(sweeps, Pack<Real>::size) * Pack<Real>::size;

  __host__ __device__ static constexpr int stored_columns(int lanes) {
    return lanes * lane_cells - 2 * margin;
  }
};

/// Columns and rows count from the tile's first. A side of the ring that is out of reach is given
/// as the first line out of reach.
template <typename Real>
struct FusedTile {
  const Real* from;
  Real* to;
  std::int64_t pitch;
  std::int64_t width;
  std::int64_t left_ring;
  std::int64_t right_ring;
  int height;
  int top_ring;
  int bottom_ring;
  int strip_rows;
};

/// One lane's part of a strip. Only strips `at_edge` pay for the ring and for cut packs.
template <typename Shape, bool at_edge, typename Real>
class StripLane {
  static constexpr int pack = Pack<Real>::size;
  static constexpr int cells = Shape::lane_cells;
  static constexpr int sweeps = Shape::sweeps;

  struct Row {
    Real values[cells];
  };

 public:
  __device__ StripLane(const FusedTile<Real>& tile, std::int64_t strip_column)
      : tile_(tile),
        first_readable_row_(max(tile.top_ring, -sweeps)),
        last_readable_row_(min(tile.bottom_ring, tile.height + sweeps - 1)) {
    const int in_strip = static_cast<int>(threadIdx.x) * cells - Shape::margin;
    const auto column = strip_column + in_strip;
    from_ = tile.from + column;
    to_ = tile.to + column;
#pragma unroll
    for (int index = 0; index < Shape::packs; ++index) {
      const int first = in_strip + index * pack;
      const auto own = strip_column + first;
      const auto room = tile.width - own;
      const bool is_stored = first >= 0 && first < Shape::stored_columns(wave_lanes) && room > 0;
      stored_cells_[index] = !is_stored               ? 0
                             : at_edge && room < pack ? static_cast<int>(room)
                                                      : pack;
      is_readable_[index] =
          !at_edge || (own + pack > tile.left_ring && own <= tile.right_ring && room > -sweeps);
    }
#pragma unroll
    for (int index = 0; index < cells; ++index) {
      is_ring_[index] = column + index == tile.left_ring || column + index == tile.right_ring;
    }
  }

  /// Stores the rows from `first` to before `end`.
  __device__ void walk(int first, int end) const {
    Row above[sweeps] = {};
    Row centre[sweeps] = {};
    Row ahead[Shape::rows_ahead];
#pragma unroll
    for (int step = 0; step < Shape::rows_ahead; ++step) ahead[step] = load(first - sweeps + step);

#pragma unroll 1
    for (int group = first - sweeps; group < end + sweeps; group += Shape::rows_ahead) {
#pragma unroll
      for (int step = 0; step < Shape::rows_ahead; ++step) {
        const int row = group + step;
        Row below = ahead[step];
        ahead[step] = load(row + Shape::rows_ahead);
#pragma unroll
        for (int sweep = 0; sweep < sweeps; ++sweep) {
          const Row sums = neighbour_sums(above[sweep], centre[sweep], below, row - sweep - 1);
          above[sweep] = centre[sweep];
          centre[sweep] = below;
          below = sums;
        }
        if (row - sweeps >= first && row - sweeps < end) store(below, row - sweeps);
      }
    }
  }

 private:
  /// What may not be read cannot reach a stored cell, so anything can stand in for it.
  __device__ Row load(int row) const {
    const int readable = min(at_edge ? max(row, first_readable_row_) : row, last_readable_row_);
    Row loaded = {};
#pragma unroll
    for (int index = 0; index < Shape::packs; ++index) {
      if (!is_readable_[index]) continue;
      const auto cut = Pack<Real>::read_only(from_ + readable * tile_.pitch + index * pack);
#pragma unroll
      for (int cell = 0; cell < pack; ++cell) loaded.values[index * pack + cell] = cut.values[cell];
    }
    return loaded;
  }

  /// Four times the mean. Scaling by a power of two changes no digit, so `store` divides once for
  /// all sweeps, and an update is three additions.
  __device__ Row neighbour_sums(const Row& above, const Row& centre, const Row& below,
                                int row) const {
    const Real left = shuffle_up(centre.values[cells - 1], 1);
    const Real right = shuffle_down(centre.values[0], 1);
    const bool is_ring_row = row == tile_.top_ring || row == tile_.bottom_ring;
    Row sums;
#pragma unroll
    for (int index = 0; index < cells; ++index) {
      const Real across = (index == 0 ? left : centre.values[index - 1]) +
                          (index == cells - 1 ? right : centre.values[index + 1]);
      sums.values[index] = across + (above.values[index] + below.values[index]);
      if (at_edge && (is_ring_row || is_ring_[index]))
        sums.values[index] = 4 * centre.values[index];
    }
    return sums;
  }

  __device__ void store(const Row& sums, int row) const {
    constexpr Real scale = Real{1} / static_cast<Real>(std::int64_t{1} << 2 * sweeps);
#pragma unroll
    for (int index = 0; index < Shape::packs; ++index) {
      Pack<Real> means;
#pragma unroll
      for (int cell = 0; cell < pack; ++cell) {
        means.values[cell] = scale * sums.values[index * pack + cell];
      }
      Real* target = to_ + row * tile_.pitch + index * pack;
      if constexpr (at_edge) {
        means.store_first(stored_cells_[index], target);
      } else if (stored_cells_[index] > 0) {
        means.store(target);
      }
    }
  }

  const FusedTile<Real>& tile_;
  int first_readable_row_;
  int last_readable_row_;
  const Real* from_;
  Real* to_;
  int stored_cells_[Shape::packs];
  bool is_readable_[Shape::packs];
  bool is_ring_[cells];
};

/// A block is one wave, so the compiler knows that its branches and rows are the same in all lanes.
template <typename Shape, typename Real>
__global__ void GPU_WAVE_BOUNDS(Shape::resident) fused_kernel(FusedTile<Real> tile) {
  constexpr int stored_columns = Shape::stored_columns(wave_lanes);
  const auto column = std::int64_t{blockIdx.x} * stored_columns;
  const int first = static_cast<int>(blockIdx.y) * tile.strip_rows;
  const int end = min(first + tile.strip_rows, tile.height);
  const auto end_column = column + stored_columns;
  if (column - Shape::margin > tile.left_ring && end_column + Shape::margin <= tile.right_ring &&
      end_column <= tile.width && first - Shape::sweeps > tile.top_ring &&
      end + Shape::sweeps <= tile.bottom_ring) {
    StripLane<Shape, false, Real>(tile, column).walk(first, end);
  } else {
    StripLane<Shape, true, Real>(tile, column).walk(first, end);
  }
}

/// `lanes` is the width of this GPU's waves, which the host's compiler does not know.
template <typename Shape, typename Real>
void launch_fused(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                  int strip_rows, int lanes, Stream stream) {
  constexpr std::int64_t out_of_reach = Shape::margin + 1;
  const auto launch_rows = max_blocks_down * strip_rows;
  const auto strips = divide_up(from.width, Shape::stored_columns(lanes));
  for (std::int64_t row = 0; row < from.height; row += launch_rows) {
    const auto part = from.rows(row, std::min(launch_rows, from.height - row));
    const FusedTile<Real> tile{
        part.cells,
        to + from.offset(row),
        part.pitch,
        part.width,
        -std::min(part.first_column + 1, out_of_reach),
        std::min(pass.grid_width - part.first_column, part.width + out_of_reach),
        static_cast<int>(part.height),
        static_cast<int>(-std::min(part.first_row + 1, out_of_reach)),
        static_cast<int>(std::min(pass.grid_height - part.first_row, part.height + out_of_reach)),
        strip_rows};
    const dim3 blocks(static_cast<unsigned>(strips),
                      static_cast<unsigned>(divide_up(part.height, strip_rows)));
    fused_kernel<Shape><<<blocks, lanes, 0, stream>>>(tile);
    check_launch();
  }
}

}  // namespace preheat::kernels::gpu
