#include "kernels/cpu/band_sweep.h"

#include <algorithm>

#include "kernels/cpu/fused_band.h"

namespace preheat::kernels::cpu {
namespace {

/// Three planes of this many bytes stay in a core's own cache.
constexpr std::int64_t plane_slice_bytes = 128 << 10;

template <typename Real>
double sweep_once(const backend::Tile<Real>& from, Real* to, bool wants_squares, Stores stores) {
  const auto sweep_row = vector_kernels<Real>().sweep_row;
  const auto slice_rows = 1 + plane_slice_bytes / (from.width * std::int64_t{sizeof(Real)});
  double squares = 0;
  for (std::int64_t first = 0; first < from.height; first += slice_rows) {
    for (std::int64_t plane = 0; plane < from.depth; ++plane) {
      for (auto row = first; row < std::min(from.height, first + slice_rows); ++row) {
        squares += sweep_row(
            {from.row(row, plane), from.row(row - 1, plane), from.row(row + 1, plane),
             to + from.offset(row, plane), from.width, stores, wants_squares,
             from.is_3d() ? from.row(row, plane - 1) : nullptr, from.row(row, plane + 1)});
      }
    }
  }
  return squares;
}

}  // namespace

template <typename Real>
double sweep_band(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                  Stores stores) {
  double squares = 0;
  if (pass.sweeps == 1) {
    squares = sweep_once(from, to, pass.adds_to_norm, stores);
  } else {
    sweep_fused_band(from, to, pass, stores);
  }
  flush_streaming_stores();
  return squares;
}

template double sweep_band(const backend::Tile<float>&, float*, const stencil::Pass&, Stores);
template double sweep_band(const backend::Tile<double>&, double*, const stencil::Pass&, Stores);

}  // namespace preheat::kernels::cpu
