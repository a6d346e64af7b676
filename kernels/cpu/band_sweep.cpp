#include "kernels/cpu/band_sweep.h"

#include <algorithm>
#include <vector>

namespace preheat::kernels::cpu {
namespace {

/// Three planes of this many bytes stay in a core's own cache.
constexpr std::int64_t plane_slice_bytes = 128 << 10;
/// And so do three rows of a strip for each fused sweep.
constexpr std::int64_t strip_bytes = 8 << 10;

template <typename Real>
double sweep_once(const backend::Tile<Real>& from, Real* to, bool wants_squares, Stores stores) {
  const auto sweep_row = vector_kernels<Real>().sweep_row;
  const auto slice_rows = 1 + plane_slice_bytes / (from.width * std::int64_t{sizeof(Real)});
  double squares = 0;
  for (std::int64_t first = 0; first < from.height; first += slice_rows) {
    for (std::int64_t plane = 0; plane < from.depth; ++plane) {
      for (auto row = first; row < std::min(from.height, first + slice_rows); ++row) {
        squares += sweep_row({from.row(row, plane), from.row(row - 1, plane),
                              from.row(row + 1, plane), to + from.offset(row, plane), from.width,
                              stores, wants_squares, from.plane_pitch});
      }
    }
  }
  return squares;
}

/// Walks down the strip with each sweep one row behind the one before, which keeps its last three
/// rows in `scratch`. A sweep covers as many cells around the strip as there are sweeps to come.
template <typename Real>
void sweep_strip(const backend::Tile<Real>& strip, Real* to, const stencil::Pass& pass,
                 Stores stores, std::vector<Real>& scratch) {
  const auto sweep_row = vector_kernels<Real>().sweep_row;
  const auto left_ring = -1 - strip.first_column;
  const auto right_ring = pass.grid_width - strip.first_column;
  const auto top_ring = -1 - strip.first_row;
  const auto bottom_ring = pass.grid_height - strip.first_row;
  const auto scratch_pitch = strip.width + 2 * pass.sweeps;
  scratch.resize(3 * pass.sweeps * scratch_pitch);
  const auto row_after = [&](int sweeps, std::int64_t row) {
    if (sweeps == 0 || row == top_ring || row == bottom_ring) return strip.row(row);
    if (sweeps == pass.sweeps) return to + strip.offset(row);
    return &scratch[(3 * sweeps + (row + 3 * pass.sweeps) % 3) * scratch_pitch + pass.sweeps];
  };

  for (std::int64_t lead = 1 - pass.sweeps; lead < strip.height + pass.sweeps - 1; ++lead) {
    for (int done = 0; done < pass.sweeps; ++done) {
      const auto row = lead - done;
      const std::int64_t reach = pass.sweeps - done - 1;
      if (row < std::max(-reach, top_ring + 1)) break;
      if (row >= std::min(strip.height + reach, bottom_ring)) continue;
      const auto first = std::max(-reach, left_ring + 1);
      const auto end = std::min(strip.width + reach, right_ring);
      Real* means = row_after(done + 1, row);
      sweep_row({row_after(done, row) + first, row_after(done, row - 1) + first,
                 row_after(done, row + 1) + first, means + first, end - first,
                 reach == 0 ? stores : Stores::cached});
      if (reach == 0) break;
      if (first - 1 == left_ring) means[left_ring] = strip.row(row)[left_ring];
      if (end == right_ring) means[right_ring] = strip.row(row)[right_ring];
    }
  }
}

}  // namespace

template <typename Real>
double sweep_band(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                  Stores stores) {
  double squares = 0;
  if (pass.sweeps == 1) {
    squares = sweep_once(from, to, pass.adds_to_norm, stores);
  } else {
    constexpr std::int64_t strip_columns = strip_bytes / sizeof(Real);
    std::vector<Real> scratch;
    for (std::int64_t first = 0; first < from.width; first += strip_columns) {
      const auto strip = from.columns(first, std::min(strip_columns, from.width - first));
      sweep_strip(strip, to + first, pass, stores, scratch);
    }
  }
  flush_streaming_stores();
  return squares;
}

template double sweep_band(const backend::Tile<float>&, float*, const stencil::Pass&, Stores);
template double sweep_band(const backend::Tile<double>&, double*, const stencil::Pass&, Stores);

}  // namespace preheat::kernels::cpu
