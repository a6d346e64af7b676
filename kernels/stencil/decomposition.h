/// Divides the grid between ranks, and lays a rank's block out in memory.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/stencil/box.h"

namespace preheat::kernels::stencil {

struct StencilProblem {
  Extent size{1, 1, 1};
  int axes = 2;
  std::uint32_t steps = 0;

  [[nodiscard]] Box grid() const { return {.end = size}; }
};

/// How many ranks lie along each axis: the arrangement in which a block has least to compute and
/// exchange.
[[nodiscard]] Extent arrange_ranks(const StencilProblem& problem, int ranks);

/// With more ranks than cells along an axis, some blocks are empty.
[[nodiscard]] Box block_of(const StencilProblem& problem, const Extent& rank_grid, int rank);

struct Route {
  int neighbour;
  Box sent;
  Box received;
};

/// What a rank swaps before this many fused sweeps. They reach diagonal neighbours too, and past a
/// thin block to the next.
[[nodiscard]] std::vector<Route> routes_of(const StencilProblem& problem, const Extent& rank_grid,
                                           int rank, int sweeps);

/// A block, cut so that work can start before the halo has come. Columns are cut between lines.
struct Overlap {
  /// Needs no other rank's cells. It may be empty.
  Box interior;
  std::vector<Box> rim;
};

[[nodiscard]] Overlap overlap_of(const StencilProblem& problem, const Box& block, int sweeps,
                                 std::int64_t cell_bytes);

/// A block with its halo, in aligned rows. The halo before a row lies at the end of the previous
/// row's padding. A layer is a row in 2-D and a plane in 3-D, so any run of layers is contiguous.
class Layout {
 public:
  Layout(const Box& block, int axes, int halo, std::int64_t cell_bytes);

  [[nodiscard]] std::uint64_t layer_bytes() const { return layer_cells_ * cell_bytes_; }
  /// What an allocation holds before its first layer, and in all.
  [[nodiscard]] std::uint64_t front_bytes() const {
    return front_cells_ * cell_bytes_ + halo_ * layer_bytes();
  }
  [[nodiscard]] std::uint64_t bytes(std::uint64_t layers) const {
    return front_bytes() + (layers + halo_) * layer_bytes();
  }

  /// Some of the block's layers, in an allocation of their own.
  template <typename Real>
  [[nodiscard]] backend::Tile<Real> tile_in(void* allocation, const Box& layers) const {
    const auto first_cell = front_bytes() / sizeof(Real) + (is_3d_ ? halo_ * pitch_ : 0);
    return {.cells = static_cast<Real*>(allocation) + first_cell,
            .pitch = pitch_,
            .width = layers.length(0),
            .height = layers.length(1),
            .first_column = layers.first[0],
            .first_row = layers.first[1],
            .plane_pitch = is_3d_ ? layer_cells_ : 0,
            .depth = layers.length(2),
            .first_plane = layers.first[2]};
  }

 private:
  bool is_3d_;
  std::int64_t halo_;
  std::int64_t cell_bytes_;
  std::int64_t front_cells_;
  std::int64_t pitch_;
  std::int64_t layer_cells_;
};

}  // namespace preheat::kernels::stencil
