#include "kernels/stencil/decomposition.h"

#include <cmath>

#include "kernels/backend/partition.h"

namespace preheat::kernels::stencil {
namespace {

std::int64_t round_up(std::int64_t count, std::int64_t group) {
  return (count + group - 1) / group * group;
}

/// The largest block's cells, and those that it exchanges, which cost several times as much.
double cost_of(const StencilProblem& problem, const Extent& rank_grid) {
  // A face across the rows is strided, and the one across the last axis contiguous.
  constexpr std::array<double, 3> face_costs{12, 9, 8};
  double cells = 1;
  double faces_per_cell = 0;
  for (int axis = 0; axis < problem.axes; ++axis) {
    const auto ranks = static_cast<double>(rank_grid[axis]);
    const double length = std::ceil(static_cast<double>(problem.size[axis]) / ranks);
    cells *= length;
    // The mean over the ranks: those at the two ends have one neighbour.
    faces_per_cell += face_costs[axis] * 2 * (ranks - 1) / ranks / length;
  }
  return cells * (1 + faces_per_cell);
}

}  // namespace

Extent arrange_ranks(const StencilProblem& problem, int ranks) {
  Extent best{1, ranks, 1};
  for (int across = 1; across <= ranks; ++across) {
    if (ranks % across != 0) continue;
    for (int deep = 1; deep <= (problem.axes == 3 ? ranks / across : 1); ++deep) {
      if (ranks / across % deep != 0) continue;
      const Extent other{across, ranks / across / deep, deep};
      if (cost_of(problem, other) < cost_of(problem, best)) best = other;
    }
  }
  return best;
}

Box block_of(const StencilProblem& problem, const Extent& rank_grid, int rank) {
  Box block;
  std::int64_t position = rank;
  for (int axis = 0; axis < 3; position /= rank_grid[axis++]) {
    const auto part =
        backend::part_of(problem.size[axis], rank_grid[axis], position % rank_grid[axis]);
    block.first[axis] = static_cast<std::int64_t>(part.first);
    block.end[axis] = static_cast<std::int64_t>(part.end());
  }
  return block;
}

std::vector<Route> routes_of(const StencilProblem& problem, const Extent& rank_grid, int rank,
                             int sweeps) {
  const auto own = block_of(problem, rank_grid, rank);
  std::vector<Route> routes;
  for (int neighbour = 0; neighbour < rank_grid[0] * rank_grid[1] * rank_grid[2]; ++neighbour) {
    const auto other = block_of(problem, rank_grid, neighbour);
    if (neighbour == rank || own.empty() || other.empty()) continue;
    // A sweep carries a value one cell along one axis.
    std::int64_t distance = 0;
    for (int axis = 0; axis < problem.axes; ++axis) {
      distance += std::max({std::int64_t{0}, other.first[axis] - own.end[axis] + 1,
                            own.first[axis] - other.end[axis] + 1});
    }
    if (distance > sweeps) continue;
    routes.push_back({neighbour, own.within(other.grown(sweeps, problem.axes)),
                      other.within(own.grown(sweeps, problem.axes))});
  }
  return routes;
}

Overlap overlap_of(const StencilProblem& problem, const Box& block, int sweeps,
                   std::int64_t cell_bytes) {
  Overlap overlap{.interior = block};
  for (int axis = problem.axes - 1; axis >= 0; --axis) {
    const auto unit = axis == 0 ? backend::row_alignment_bytes / cell_bytes : 1;
    auto first = block.first[axis];
    auto end = block.end[axis];
    if (end < problem.size[axis]) end = first + (end - first - sweeps) / unit * unit;
    if (first > 0) first += round_up(sweeps, unit);
    if (first >= end) return {.rim = {block}};
    for (const auto& side : {overlap.interior.cut(axis, block.first[axis], first),
                             overlap.interior.cut(axis, end, block.end[axis])}) {
      if (!side.empty()) overlap.rim.push_back(side);
    }
    overlap.interior = overlap.interior.cut(axis, first, end);
  }
  return overlap;
}

Layout::Layout(const Box& block, int axes, int halo, std::int64_t cell_bytes)
    : is_3d_(axes == 3),
      halo_(halo),
      cell_bytes_(cell_bytes),
      front_cells_(round_up(halo, backend::row_alignment_bytes / cell_bytes)),
      pitch_(round_up(block.length(0) + 2 * halo_, backend::row_alignment_bytes / cell_bytes)),
      layer_cells_(is_3d_ ? pitch_ * (block.length(1) + 2 * halo_) : pitch_) {}

}  // namespace preheat::kernels::stencil
