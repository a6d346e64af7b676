/// Cuboids of cells, by their place in the whole grid. A 2-D grid is one plane deep.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/backend/views.h"

namespace preheat::kernels::stencil {

/// Columns, rows, planes.
using Extent = std::array<std::int64_t, 3>;

struct Box {
  Extent first{};
  Extent end{};

  [[nodiscard]] std::int64_t length(int axis) const {
    return std::max<std::int64_t>(end[axis] - first[axis], 0);
  }
  [[nodiscard]] std::int64_t cells() const { return length(0) * length(1) * length(2); }
  [[nodiscard]] bool empty() const { return cells() == 0; }

  /// The part from `from` to before `to` along one axis.
  [[nodiscard]] Box cut(int axis, std::int64_t from, std::int64_t to) const {
    Box part = *this;
    part.first[axis] = std::max(first[axis], from);
    part.end[axis] = std::min(end[axis], to);
    return part;
  }

  [[nodiscard]] Box within(const Box& other) const {
    Box part = *this;
    for (int axis = 0; axis < 3; ++axis) part = part.cut(axis, other.first[axis], other.end[axis]);
    return part;
  }

  /// With `reach` more cells on both sides of the first `axes` axes.
  [[nodiscard]] Box grown(std::int64_t reach, int axes) const {
    Box larger = *this;
    for (int axis = 0; axis < axes; ++axis) {
      larger.first[axis] -= reach;
      larger.end[axis] += reach;
    }
    return larger;
  }

  friend bool operator==(const Box&, const Box&) = default;
};

/// The cells of `box`, in the memory that holds `tile`.
template <typename Real>
[[nodiscard]] backend::Tile<Real> subtile(const backend::Tile<Real>& tile, const Box& box) {
  return tile.columns(box.first[0] - tile.first_column, box.length(0))
      .rows(box.first[1] - tile.first_row, box.length(1))
      .planes(box.first[2] - tile.first_plane, box.length(2));
}

}  // namespace preheat::kernels::stencil
