#include "kernels/cpu/fused_band.h"

#include <algorithm>
#include <vector>

#include "kernels/stencil/box.h"

namespace preheat::kernels::cpu {
namespace {

/// With these, three layers of a strip for each sweep stay in a core's own cache.
constexpr std::int64_t row_bytes_2d = 8 << 10;
constexpr std::int64_t row_bytes_3d = 2 << 10;
constexpr std::int64_t strip_rows_3d = 24;

/// Walks through a strip's layers, which are rows in 2-D and planes in 3-D. Each sweep is one layer
/// behind the one before, and keeps its last three in `scratch`. A sweep covers as many cells
/// around the strip as there are sweeps to come. Positions count from the strip's first cell.
template <typename Real>
class StripWalk {
 public:
  StripWalk(const backend::Tile<Real>& strip, Real* to, const stencil::Pass& pass, Stores stores,
            std::vector<Real>& scratch)
      : strip_(strip),
        to_(to),
        sweeps_(pass.sweeps),
        stores_(stores),
        axes_(strip.is_3d() ? 3 : 2),
        grid_{{-strip.first_column, -strip.first_row, -strip.first_plane},
              {pass.grid_width - strip.first_column, pass.grid_height - strip.first_row,
               pass.grid_depth - strip.first_plane}},
        scratch_pitch_(strip.width + 2 * sweeps_),
        layer_rows_(strip.is_3d() ? strip.height + 2 * sweeps_ : 1) {
    scratch.resize(3 * (sweeps_ - 1) * layer_rows_ * scratch_pitch_);
    scratch_ = scratch.data();
  }

  void run() const {
    const stencil::Box own{.end = {strip_.width, strip_.height, strip_.depth}};
    const int outer = axes_ - 1;
    for (auto lead = 1 - sweeps_; lead < own.end[outer] + sweeps_ - 1; ++lead) {
      for (std::int64_t done = 0; done < sweeps_; ++done) {
        const auto covered = own.grown(sweeps_ - done - 1, axes_).within(grid_);
        const auto layer = covered.cut(outer, lead - done, lead - done + 1);
        if (layer.empty()) continue;
        for (auto row = layer.first[1]; row < layer.end[1]; ++row) {
          sweep_row(done, layer.first[0], layer.end[0], row, layer.first[2]);
        }
      }
    }
  }

 private:
  /// Where a row is after `done` sweeps.
  [[nodiscard]] Real* row_after(std::int64_t done, std::int64_t row, std::int64_t plane) const {
    const bool is_ring = row < grid_.first[1] || row == grid_.end[1] || plane < grid_.first[2] ||
                         plane == grid_.end[2];
    if (done == 0 || is_ring) return strip_.row(row, plane);
    if (done == sweeps_) return to_ + strip_.offset(row, plane);
    const auto layer = 3 * (done - 1) + ((axes_ == 3 ? plane : row) + 3 * sweeps_) % 3;
    const auto in_layer = axes_ == 3 ? row + sweeps_ : 0;
    return scratch_ + (layer * layer_rows_ + in_layer) * scratch_pitch_ + sweeps_;
  }

  void sweep_row(std::int64_t done, std::int64_t first, std::int64_t end, std::int64_t row,
                 std::int64_t plane) const {
    const bool is_last = done + 1 == sweeps_;
    Real* means = row_after(done + 1, row, plane);
    RowSweep<Real> sweep{.centre = row_after(done, row, plane) + first,
                         .above = row_after(done, row - 1, plane) + first,
                         .below = row_after(done, row + 1, plane) + first,
                         .to = means + first,
                         .width = end - first,
                         .stores = is_last ? stores_ : Stores::cached};
    if (axes_ == 3) {
      sweep.front = row_after(done, row, plane - 1) + first;
      sweep.back = row_after(done, row, plane + 1) + first;
    }
    kernels_.sweep_row(sweep);
    if (is_last) return;
    if (first == grid_.first[0]) means[first - 1] = strip_.row(row, plane)[first - 1];
    if (end == grid_.end[0]) means[end] = strip_.row(row, plane)[end];
  }

  const VectorKernels<Real>& kernels_ = vector_kernels<Real>();
  backend::Tile<Real> strip_;
  Real* to_;
  std::int64_t sweeps_;
  Stores stores_;
  int axes_;
  stencil::Box grid_;
  std::int64_t scratch_pitch_;
  std::int64_t layer_rows_;
  Real* scratch_;
};

}  // namespace

template <typename Real>
void sweep_fused_band(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                      Stores stores) {
  const auto columns = (from.is_3d() ? row_bytes_3d : row_bytes_2d) / std::int64_t{sizeof(Real)};
  const auto rows = from.is_3d() ? strip_rows_3d : from.height;
  std::vector<Real> scratch;
  for (std::int64_t row = 0; row < from.height; row += rows) {
    for (std::int64_t column = 0; column < from.width; column += columns) {
      const auto strip = from.rows(row, std::min(rows, from.height - row))
                             .columns(column, std::min(columns, from.width - column));
      StripWalk(strip, to + (strip.cells - from.cells), pass, stores, scratch).run();
    }
  }
}

template void sweep_fused_band(const backend::Tile<float>&, float*, const stencil::Pass&, Stores);
template void sweep_fused_band(const backend::Tile<double>&, double*, const stencil::Pass&, Stores);

}  // namespace preheat::kernels::cpu
