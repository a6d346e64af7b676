/// Several 5-point sweeps in one pass through memory.
///
/// A block walks down a strip of columns, as a pipeline. Each stage is 32 lanes that make a few of
/// the sweeps, and keep two rows for each in registers. Groups of rows go from stage to stage in
/// shared memory. Each sweep spoils one more cell at the strip's sides and ends, so strips overlap
/// by the number of sweeps.
#pragma once

#include "kernels/gpu/fused_axis.cuh"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::gpu {

/// A wave of 64 holds two stages. What a shuffle carries between them lands in the margins.
constexpr int stage_lanes = 32;

/// A lane holds `packs` side by side. The compiler must leave registers for `resident` blocks in
/// each compute unit.
template <typename Number, int fused_sweeps, int pipeline_stages, int lane_packs, int rows_in_group,
          int resident_blocks>
struct StripShape {
  using Real = Number;
  static constexpr int sweeps = fused_sweeps;
  static constexpr int stages = pipeline_stages;
  static constexpr int stage_sweeps = sweeps / stages;
  static constexpr int packs = lane_packs;
  static constexpr int group_rows = rows_in_group;
  static constexpr int resident = resident_blocks;
  static constexpr int lane_cells = packs * Pack<Real>::size;
  static constexpr int margin = margin_columns<Real, sweeps>;
  static constexpr int stored_columns = stage_lanes * lane_cells - 2 * margin;
  static_assert(sweeps % stages == 0 && group_rows % stages == 0 && packs <= 4);
};

/// A few rows of a strip, in shared memory.
template <typename Shape>
struct RowGroup {
  Pack<typename Shape::Real> packs[Shape::group_rows][stage_lanes * Shape::packs];

  /// Swizzled, so that neither a stage's lanes nor those that move a row meet in a bank.
  __device__ auto& at(int row, unsigned index) {
    return packs[row][Shape::packs % 2 == 0 ? index ^ (index / 8 % Shape::packs) : index];
  }
};

template <typename Shape>
struct Strip {
  FusedAxis<Shape::sweeps> columns;
  FusedAxis<Shape::sweeps> rows;
};

/// One lane's share of moving groups between the grid and shared memory. Lanes that are side by
/// side move packs that are side by side.
template <typename Shape>
class GroupMover {
  using Real = typename Shape::Real;
  static constexpr int rows = Shape::group_rows / Shape::stages;
  static constexpr int width = Pack<Real>::size;

 public:
  __device__ GroupMover(const Strip<Shape>& strip, const backend::Tile<Real>& from, Real* to)
      : strip_(strip), pitch_(from.pitch) {
    const auto corner = from.offset(strip.rows.first()) + strip.columns.first();
    from_ = from.cells + corner;
    to_ = to + corner;
  }

  /// Starts to load a group. Nothing waits for it until `put`.
  template <bool at_edge>
  __device__ void load(int first_row) {
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const Real* line = from_ + strip_.rows.readable(first_row + in_group(row)) * pitch_;
#pragma unroll
      for (int pack = 0; pack < Shape::packs; ++pack) {
        loaded_[row][pack] =
            Pack<Real>::read_only(at_edge ? line + readable_pack<Real>(strip_.columns, column(pack))
                                          : line + column(0) + pack * stage_lanes * width);
      }
    }
  }

  __device__ void put(RowGroup<Shape>& group) const {
#pragma unroll
    for (int row = 0; row < rows; ++row) {
#pragma unroll
      for (int pack = 0; pack < Shape::packs; ++pack) {
        group.at(in_group(row), index(pack)) = loaded_[row][pack];
      }
    }
  }

  /// The stages leave out each sweep's division by four. Dividing by a power of two is exact, so
  /// one division here replaces them all.
  template <bool at_edge>
  __device__ void store(RowGroup<Shape>& group, int first_row) const {
    constexpr Real scale = Real{1} / static_cast<Real>(std::int64_t{1} << 2 * Shape::sweeps);
    const int length = at_edge ? strip_.columns.length() : Shape::stored_columns;
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      if (!strip_.rows.is_stored(first_row + in_group(row))) continue;
      Real* line = to_ + (first_row + in_group(row)) * pitch_ + column(0);
#pragma unroll
      for (int pack = 0; pack < Shape::packs; ++pack) {
        auto means = group.at(in_group(row), index(pack));
#pragma unroll
        for (Real& value : means.values) value *= scale;
        if (column(pack) < 0 || column(pack) >= length) continue;
        means.store_first(at_edge ? min(length - column(pack), width) : width,
                          line + pack * stage_lanes * width);
      }
    }
  }

 private:
  __device__ static int in_group(int row) {
    return row * Shape::stages + static_cast<int>(threadIdx.y);
  }
  __device__ static int index(int pack) {
    return pack * stage_lanes + static_cast<int>(threadIdx.x % stage_lanes);
  }
  __device__ static int column(int pack) { return index(pack) * width - Shape::margin; }

  const Strip<Shape>& strip_;
  std::int64_t pitch_;
  const Real* from_;
  Real* to_;
  Pack<Real> loaded_[rows][Shape::packs];
};

/// One lane of a stage.
template <typename Shape>
class StageLane {
  using Real = typename Shape::Real;
  static constexpr int cells = Shape::lane_cells;

 public:
  __device__ explicit StageLane(const Strip<Shape>& strip)
      : strip_(strip),
        ring_columns_(strip.columns.template ring_bits<cells>(
            static_cast<int>(threadIdx.x) * cells - Shape::margin)) {}

  /// Replaces each row by the one that lies `stage_sweeps` above it, that many sweeps later.
  template <bool at_edge>
  __device__ void sweep(RowGroup<Shape>& group, int first_row) {
    const int first_pack = static_cast<int>(threadIdx.x) * Shape::packs;
#pragma unroll
    for (int row = 0; row < Shape::group_rows; ++row) {
      Row below;
#pragma unroll
      for (int pack = 0; pack < Shape::packs; ++pack) {
        below.packs[pack] = group.at(row, first_pack + pack);
      }
#pragma unroll
      for (int sweep = 0; sweep < Shape::stage_sweeps; ++sweep) {
        Row sums = neighbour_sums(above_[sweep], centre_[sweep], below);
        if constexpr (at_edge) keep_ring(sums, centre_[sweep], first_row + row - sweep - 1);
        above_[sweep] = centre_[sweep];
        centre_[sweep] = below;
        below = sums;
      }
#pragma unroll
      for (int pack = 0; pack < Shape::packs; ++pack) {
        group.at(row, first_pack + pack) = below.packs[pack];
      }
    }
  }

 private:
  struct Row {
    Pack<Real> packs[Shape::packs];

    __device__ Real& operator[](int cell) {
      return packs[cell / Pack<Real>::size].values[cell % Pack<Real>::size];
    }
  };

  __device__ static Row neighbour_sums(Row above, Row centre, Row below) {
    const Real left = shuffle_up(centre[cells - 1], 1);
    const Real right = shuffle_down(centre[0], 1);
    Row sums;
#pragma unroll
    for (int cell = 0; cell < cells; ++cell) {
      const Real across =
          (cell == 0 ? left : centre[cell - 1]) + (cell == cells - 1 ? right : centre[cell + 1]);
      sums[cell] = across + (above[cell] + below[cell]);
    }
    return sums;
  }

  __device__ void keep_ring(Row& sums, Row centre, int row) const {
    const unsigned kept = strip_.rows.is_ring(row) ? ~0U : ring_columns_;
#pragma unroll
    for (int cell = 0; cell < cells; ++cell) {
      if (kept >> cell & 1) sums[cell] = 4 * centre[cell];
    }
  }

  const Strip<Shape>& strip_;
  unsigned ring_columns_;
  Row above_[Shape::stage_sweeps] = {};
  Row centre_[Shape::stage_sweeps] = {};
};

/// In each step one group is loaded, each stage sweeps another, and the oldest is stored. What the
/// stages compute before their first group arrives does not reach a stored row.
///
/// Only strips `at_edge` pay for the ring and for cut packs.
template <bool at_edge, typename Shape>
__device__ void walk_strip(const Strip<Shape>& strip, GroupMover<Shape> mover,
                           RowGroup<Shape>* slots) {
  constexpr int slot_count = Shape::stages + 1;
  constexpr int rows_to_store = slot_count * Shape::group_rows + Shape::sweeps;
  const int stage = static_cast<int>(threadIdx.y);
  const int rows_to_stage = (stage + 1) * Shape::group_rows + stage * Shape::stage_sweeps;
  const auto next = [](int slot) { return slot == Shape::stages ? 0 : slot + 1; };
  int oldest = 0;
  int own = Shape::stages - stage;
  StageLane<Shape> lane(strip);
#pragma unroll 1
  for (int row = -Shape::sweeps; row - rows_to_store < strip.rows.length();
       row += Shape::group_rows) {
    mover.template load<at_edge>(row);
    mover.template store<at_edge>(slots[oldest], row - rows_to_store);
    lane.template sweep<at_edge>(slots[own], row - rows_to_stage);
    mover.put(slots[oldest]);
    __syncthreads();
    oldest = next(oldest);
    own = next(own);
  }
}

template <typename Shape, typename Real>
__global__ void GPU_BLOCK_BOUNDS(stage_lanes* Shape::stages, Shape::resident)
    fused_2d_kernel(backend::Tile<Real> from, Real* to, stencil::Pass pass, int strip_rows) {
  __shared__ RowGroup<Shape> slots[Shape::stages + 1];
  unsigned block = blockIdx.x;
  const Strip<Shape> strip{
      {block, Shape::stored_columns, from.width, from.first_column, pass.grid_width},
      {block, strip_rows, from.height, from.first_row, pass.grid_height}};
  const GroupMover<Shape> mover(strip, from, to);
  if (strip.columns.reaches_ring() || strip.rows.reaches_ring() ||
      strip.columns.length() < Shape::stored_columns) {
    walk_strip<true>(strip, mover, slots);
  } else {
    walk_strip<false>(strip, mover, slots);
  }
}

template <typename Shape, typename Real>
void launch_fused_2d(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                     int strip_rows, Stream stream) {
  const auto blocks = static_cast<unsigned>(divide_up(from.width, Shape::stored_columns) *
                                            divide_up(from.height, strip_rows));
  fused_2d_kernel<Shape>
      <<<blocks, dim3(stage_lanes, Shape::stages), 0, stream>>>(from, to, pass, strip_rows);
  check_launch();
}

}  // namespace preheat::kernels::gpu
