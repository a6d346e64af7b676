#include "kernels/cpu/stencil_kernels.h"

#include <algorithm>

#include "kernels/backend/partition.h"
#include "kernels/backend/patterns.h"
#include "kernels/cpu/band_sweep.h"

namespace preheat::kernels::cpu {
namespace {

/// Roughly the largest part of the caches that one core can have.
constexpr std::int64_t cached_bytes_per_thread = 8 << 20;

/// Calls `visit(row, plane)`, and adds up what it returns.
template <typename Total, typename Real, typename Visit>
Total sum_over_rows(const backend::Tile<Real>& tile, int threads, const Visit& visit) {
  Total total = 0;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : total)
  for (std::int64_t line = 0; line < tile.height * tile.depth; ++line) {
    total += visit(line % tile.height, line / tile.height);
  }
  return total;
}

template <typename Real, typename Visit>
void for_each_row(const backend::Tile<Real>& tile, int threads, const Visit& visit) {
  sum_over_rows<int>(tile, threads, [&](std::int64_t row, std::int64_t plane) {
    visit(row, plane);
    return 0;
  });
}

}  // namespace

template <typename Real>
void StencilKernels<Real>::run_pass(backend::Tile<Real> from, Real* to, const stencil::Pass& pass) {
  const auto bytes = 2 * from.width * from.height * from.depth * std::int64_t{sizeof(Real)};
  const auto stores =
      bytes > threads_ * cached_bytes_per_thread ? Stores::streaming : Stores::cached;
  const bool by_planes =
      from.depth >= std::min<std::int64_t>(threads_, from.height) && from.is_3d();
  double squares = 0;
#pragma omp parallel for num_threads(threads_) schedule(static) reduction(+ : squares)
  for (int thread = 0; thread < threads_; ++thread) {
    const auto part = backend::part_of(by_planes ? from.depth : from.height, threads_, thread);
    if (part.count == 0) continue;
    const auto band =
        by_planes ? from.planes(part.first, part.count) : from.rows(part.first, part.count);
    squares += sweep_band(band, to + (band.cells - from.cells), pass, stores);
  }
  squared_norm_ += squares;
}

template <typename Real>
void StencilKernels<Real>::copy(backend::Tile<Real> from, backend::Tile<Real> to) {
  for_each_row(from, threads_, [&](std::int64_t row, std::int64_t plane) {
    std::copy_n(from.row(row, plane), from.width, to.row(row, plane));
  });
}

template <typename Real>
void StencilKernels<Real>::fill(backend::Tile<Real> tile) {
  for_each_row(tile, threads_, [tile](std::int64_t row, std::int64_t plane) {
    for (std::int64_t column = 0; column < tile.width; ++column) {
      tile.row(row, plane)[column] = backend::initial_cell<Real>(
          tile.first_column + column, tile.first_row + row, tile.first_plane + plane);
    }
  });
}

template <typename Real>
void StencilKernels<Real>::reference_sweep(backend::Tile<Real> from, Real* to) {
  for_each_row(from, threads_, [from, to](std::int64_t row, std::int64_t plane) {
    const Real* cells = from.row(row, plane);
    Real* means = to + from.offset(row, plane);
    const auto flat_sum = [&](std::int64_t column) {
      return (cells[column - 1] + cells[column + 1]) +
             (cells[column - from.pitch] + cells[column + from.pitch]);
    };
    if (from.is_3d()) {
#pragma omp simd
      for (std::int64_t column = 0; column < from.width; ++column) {
        const Real through = cells[column - from.plane_pitch] + cells[column + from.plane_pitch];
        means[column] = (flat_sum(column) + through) * (Real{1} / 6);
      }
      return;
    }
#pragma omp simd
    for (std::int64_t column = 0; column < from.width; ++column) {
      means[column] = flat_sum(column) / 4;
    }
  });
}

template <typename Real>
double StencilKernels<Real>::squared_distance(backend::Tile<Real> tile, const Real* other) {
  return sum_over_rows<double>(tile, threads_, [&](std::int64_t row, std::int64_t plane) {
    double squares = 0;
    for (std::int64_t column = 0; column < tile.width; ++column) {
      const auto cell = tile.offset(row, plane) + column;
      const double change = tile.cells[cell] - other[cell];
      squares += change * change;
    }
    return squares;
  });
}

template <typename Real>
std::uint64_t StencilKernels<Real>::digest(backend::Tile<Real> tile) {
  return sum_over_rows<std::uint64_t>(tile, threads_, [&](std::int64_t row, std::int64_t plane) {
    std::uint64_t total = 0;
    for (std::int64_t column = 0; column < tile.width; ++column) {
      total += backend::digest_term(tile.row(row, plane)[column], tile.first_column + column,
                                    tile.first_row + row, tile.first_plane + plane);
    }
    return total;
  });
}

template class StencilKernels<float>;
template class StencilKernels<double>;

}  // namespace preheat::kernels::cpu
