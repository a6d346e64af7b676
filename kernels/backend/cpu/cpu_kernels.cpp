#include "kernels/backend/cpu/cpu_kernels.h"

#include <algorithm>
#include <numeric>

#include "kernels/backend/cpu/band_sweep.h"
#include "kernels/backend/cpu/vector_kernels.h"
#include "kernels/backend/patterns.h"
#include "kernels/mpi/partition.h"

namespace preheat::kernels {
namespace {

/// About the most that one core's part of the caches holds.
constexpr std::int64_t cached_bytes_per_thread = 8 << 20;

/// Calls `visit(row, plane)`, and adds up what it gives.
template <typename Total, typename Real, typename Visit>
Total sum_over_rows(const Tile<Real>& tile, int threads, const Visit& visit) {
  Total total = 0;
#pragma omp parallel for num_threads(threads) schedule(static) reduction(+ : total)
  for (std::int64_t line = 0; line < tile.height * tile.depth; ++line) {
    total += visit(line % tile.height, line / tile.height);
  }
  return total;
}

template <typename Real, typename Visit>
void for_each_row(const Tile<Real>& tile, int threads, const Visit& visit) {
  sum_over_rows<int>(tile, threads, [&](std::int64_t row, std::int64_t plane) {
    visit(row, plane);
    return 0;
  });
}

}  // namespace

template <typename Real>
template <typename Operator, typename FoldPart>
void CpuKernels<Real>::fold_in_parallel(std::int64_t count, const FoldPart& fold_part) {
  std::vector<double> results(threads_);
#pragma omp parallel for num_threads(threads_) schedule(static)
  for (int thread = 0; thread < threads_; ++thread) {
    const auto part = part_of(count, threads_, thread);
    results[thread] = fold_part(part.first, static_cast<std::int64_t>(part.count));
  }
  folded_ = std::accumulate(results.begin(), results.end(), folded_.value_or(Operator::identity),
                            Operator::template combine<double>);
}

template <typename Real>
void CpuKernels<Real>::start_fold(Fold fold, Segment<Real> segment) {
  with_operator(fold, [&]<typename Operator>(Operator) {
    fold_in_parallel<Operator>(segment.count, [&](auto first, auto count) {
      return vector_kernels<Real>().fold(fold, segment.elements + first, count);
    });
  });
}

template <typename Real>
void CpuKernels<Real>::start_dot(Segment<Real> segment, const Real* factors) {
  fold_in_parallel<Sum>(segment.count, [&](auto first, auto count) {
    return vector_kernels<Real>().dot(segment.elements + first, factors + first, count);
  });
}

template <typename Real>
void CpuKernels<Real>::start_chained_sum(Segment<Real> segment, int links) {
  fold_in_parallel<Sum>(segment.count, [&](auto first, auto count) {
    return vector_kernels<Real>().chained_sum(segment.elements + first, count, links, 1);
  });
}

template <typename Real>
void CpuKernels<Real>::start_exact_sum(Segment<Real> segment) {
#pragma omp parallel for num_threads(threads_) schedule(static)
  for (int thread = 0; thread < threads_; ++thread) {
    const auto part = part_of(segment.count, threads_, thread);
    const auto own = vector_kernels<Real>().exact_sum(segment.elements + part.first,
                                                      static_cast<std::int64_t>(part.count));
#pragma omp critical
    exact_sum_.add(own);
  }
}

template <typename Real>
void CpuKernels<Real>::run_pass(Tile<Real> from, Real* to, const Pass& pass) {
  const auto bytes = 2 * from.width * from.height * from.depth * std::int64_t{sizeof(Real)};
  const auto stores =
      bytes > threads_ * cached_bytes_per_thread ? Stores::streaming : Stores::cached;
  const bool by_planes =
      from.depth >= std::min<std::int64_t>(threads_, from.height) && from.is_3d();
  double squares = 0;
#pragma omp parallel for num_threads(threads_) schedule(static) reduction(+ : squares)
  for (int thread = 0; thread < threads_; ++thread) {
    const auto part = part_of(by_planes ? from.depth : from.height, threads_, thread);
    if (part.count == 0) continue;
    const auto band =
        by_planes ? from.planes(part.first, part.count) : from.rows(part.first, part.count);
    squares += sweep_band(band, to + (band.cells - from.cells), pass, stores);
  }
  squared_norm_ += squares;
}

template <typename Real>
void CpuKernels<Real>::copy(Tile<Real> from, Tile<Real> to) {
  for_each_row(from, threads_, [&](std::int64_t row, std::int64_t plane) {
    std::copy_n(from.row(row, plane), from.width, to.row(row, plane));
  });
}

template <typename Real>
double CpuKernels<Real>::start_chains(int batches) {
  const auto& vectors = vector_kernels<Real>();
  if (!chains_) chains_ = make_chains<Real>(vectors.fuses);
  // So that a batch outlasts the waking of the threads.
  const int runs = 16 * batches;
  std::uint64_t wrong = 0;
#pragma omp parallel for num_threads(threads_) schedule(static) reduction(+ : wrong)
  for (int thread = 0; thread < threads_; ++thread) {
    for (int run = 0; run < runs; ++run) wrong += vectors.chains(*chains_);
  }
  wrong_chains_ += wrong;
  return 2.0 * threads_ * runs * vectors.lanes * chain_count * chain_links;
}

template <typename Real>
void CpuKernels<Real>::fill(Segment<Real> segment) {
#pragma omp parallel for num_threads(threads_) schedule(static)
  for (std::int64_t index = 0; index < segment.count; ++index) {
    segment.elements[index] = element_of(segment, index);
  }
}

template <typename Real>
std::uint64_t CpuKernels<Real>::count_altered(Segment<Real> segment) {
  std::uint64_t altered = 0;
#pragma omp parallel for num_threads(threads_) schedule(static) reduction(+ : altered)
  for (std::int64_t index = 0; index < segment.count; ++index) {
    if (segment.elements[index] != element_of(segment, index)) ++altered;
  }
  return altered;
}

template <typename Real>
void CpuKernels<Real>::fill(Tile<Real> tile) {
  for_each_row(tile, threads_, [tile](std::int64_t row, std::int64_t plane) {
    for (std::int64_t column = 0; column < tile.width; ++column) {
      tile.row(row, plane)[column] = initial_cell<Real>(
          tile.first_column + column, tile.first_row + row, tile.first_plane + plane);
    }
  });
}

template <typename Real>
void CpuKernels<Real>::reference_sweep(Tile<Real> from, Real* to) {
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
double CpuKernels<Real>::squared_distance(Tile<Real> tile, const Real* other) {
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
std::uint64_t CpuKernels<Real>::digest(Tile<Real> tile) {
  return sum_over_rows<std::uint64_t>(tile, threads_, [&](std::int64_t row, std::int64_t plane) {
    std::uint64_t total = 0;
    for (std::int64_t column = 0; column < tile.width; ++column) {
      total += digest_term(tile.row(row, plane)[column], tile.first_column + column,
                           tile.first_row + row, tile.first_plane + plane);
    }
    return total;
  });
}

template class CpuKernels<float>;
template class CpuKernels<double>;

}  // namespace preheat::kernels
