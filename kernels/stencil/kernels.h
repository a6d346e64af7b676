/// The kernels that a back end provides for stencils. nvcc and hipcc compile this as C++17.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/backend/views.h"

namespace preheat::kernels::stencil {

/// How many sweeps a pass can hold.
constexpr std::array<int, 6> pass_depths{1, 2, 4, 8, 12, 20};
constexpr int deepest_3d_pass = 4;

/// One trip of a tile through memory.
struct Pass {
  /// More than one are fused. They read as many cells around the tile, but none beyond the grid's
  /// ring.
  int sweeps = 1;
  /// One of the back end's launch shapes for this many sweeps. The first suits most devices.
  int shape = 0;
  /// Whether a single sweep adds the squares of its changes to the norm.
  bool adds_to_norm = false;
  /// Fused sweeps must know where the ring is, because it never changes.
  std::int64_t grid_width = 0;
  std::int64_t grid_height = 0;
  std::int64_t grid_depth = 1;
};

template <typename Real>
class Kernels {
 public:
  virtual ~Kernels() = default;

  /// Jacobi sweeps. `to` is the first cell of a tile that is laid out like `from`.
  virtual void run_pass(backend::Tile<Real> from, Real* to, const Pass& pass) = 0;
  /// A name for each launch shape that such a pass can have.
  [[nodiscard]] virtual std::vector<std::string> shapes(int sweeps, bool is_3d) const = 0;
  virtual void clear_norm() = 0;
  [[nodiscard]] virtual double squared_norm() = 0;
  /// Between tiles of the same size and any layout.
  virtual void copy(backend::Tile<Real> from, backend::Tile<Real> to) = 0;

  // Plain kernels, which make the data and check the answers. They share no code with those above.

  virtual void fill(backend::Tile<Real> tile) = 0;
  virtual void reference_sweep(backend::Tile<Real> from, Real* to) = 0;
  /// The sum of the squared differences from a tile with the same layout.
  [[nodiscard]] virtual double squared_distance(backend::Tile<Real> tile, const Real* other) = 0;
  /// The sum of `digest_term` over the cells.
  [[nodiscard]] virtual std::uint64_t digest(backend::Tile<Real> tile) = 0;
};

}  // namespace preheat::kernels::stencil
