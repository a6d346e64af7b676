/// The pieces of a distributed array or grid that kernels work on.
#pragma once

#include <cstdint>

#if defined(__CUDACC__) || defined(__HIP__)
#define PREHEAT_HOST_DEVICE __attribute__((host)) __attribute__((device))
#else
#define PREHEAT_HOST_DEVICE
#endif

namespace preheat::kernels::backend {

/// A GPU's cache line, and a multiple of every vector width.
constexpr std::int64_t row_alignment_bytes = 128;

/// What an array holds. patterns.h defines each.
enum class Pattern { steps, weights, mixed };

/// Consecutive elements of the array, from a multiple of `row_alignment_bytes`.
template <typename Real>
struct Segment {
  Real* elements;
  std::int64_t count;
  std::int64_t first_index;  ///< In the whole array.
  Pattern pattern = Pattern::steps;
  /// With Pattern::steps, each element is the sum of this many consecutive steps.
  int terms = 1;

  [[nodiscard]] Segment part(std::int64_t first, std::int64_t length) const {
    return {elements + first, length, first_index + first, pattern, terms};
  }
};

/// A rectangle of a 2-D grid, or a cuboid of a 3-D one.
///
/// A sweep also reads the cells around its tile. It needs each row to start on a multiple of
/// `row_alignment_bytes`, and may read, but not write, the padding up to the next such multiple.
template <typename Real>
struct Tile {
  Real* cells;         ///< The first cell of the first row.
  std::int64_t pitch;  ///< From one row to the next, in cells.
  std::int64_t width;
  std::int64_t height;
  std::int64_t first_column;  ///< In the whole grid.
  std::int64_t first_row;
  std::int64_t plane_pitch = 0;  ///< From one plane to the next, in cells. 0 in a 2-D grid.
  std::int64_t depth = 1;
  std::int64_t first_plane = 0;

  [[nodiscard]] PREHEAT_HOST_DEVICE bool is_3d() const { return plane_pitch != 0; }

  [[nodiscard]] PREHEAT_HOST_DEVICE std::int64_t offset(std::int64_t index,
                                                        std::int64_t plane = 0) const {
    return index * pitch + plane * plane_pitch;
  }
  [[nodiscard]] PREHEAT_HOST_DEVICE Real* row(std::int64_t index, std::int64_t plane = 0) const {
    return cells + offset(index, plane);
  }
  [[nodiscard]] Tile columns(std::int64_t first, std::int64_t count) const {
    Tile part = *this;
    part.cells += first;
    part.width = count;
    part.first_column += first;
    return part;
  }
  [[nodiscard]] Tile rows(std::int64_t first, std::int64_t count) const {
    Tile part = *this;
    part.cells = row(first);
    part.height = count;
    part.first_row += first;
    return part;
  }
  [[nodiscard]] Tile planes(std::int64_t first, std::int64_t count) const {
    Tile part = *this;
    part.cells = row(0, first);
    part.depth = count;
    part.first_plane += first;
    return part;
  }
};

}  // namespace preheat::kernels::backend
