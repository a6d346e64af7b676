/// How a block of a fused kernel finds its part of the tile, and the grid's ring around that part.
#pragma once

#include "kernels/gpu/runtime.cuh"

namespace preheat::kernels::gpu {

/// One axis of a block's part. Positions count from the first cell that the block stores.
template <int sweeps>
class FusedAxis {
 public:
  /// Cuts the tile's `length` cells into parts, and takes the one that `block` names. It then
  /// divides `block` by the number of parts, for the next axis. The tile starts at `first_in_grid`.
  __device__ FusedAxis(unsigned& block, int part_length, std::int64_t length,
                       std::int64_t first_in_grid, std::int64_t grid_length) {
    const auto parts = static_cast<unsigned>(divide_up(length, part_length));
    first_ = std::int64_t{block % parts} * part_length;
    block /= parts;
    length_ = at_most(length - first_, part_length);
    // A side of the ring that is out of reach is placed just out of reach, so that it fits an int.
    ring_before_ = -at_most(first_in_grid + first_ + 1, sweeps + 1);
    ring_after_ = at_most(grid_length - first_in_grid - first_, length_ + sweeps);
  }

  /// Where the part starts in the tile.
  [[nodiscard]] __device__ std::int64_t first() const { return first_; }
  [[nodiscard]] __device__ int length() const { return length_; }

  [[nodiscard]] __device__ bool is_ring(int position) const {
    return position == ring_before_ || position == ring_after_;
  }
  [[nodiscard]] __device__ bool reaches_ring() const {
    return ring_before_ >= -sweeps || ring_after_ < length_ + sweeps;
  }

  /// Where to read in place of `position`. What lies beyond the ring or out of reach cannot change
  /// a stored cell, and may be outside the allocation. A load that is never skipped stays in flight
  /// until its value is used; with a condition, nvcc waits for it at once.
  [[nodiscard]] __device__ int readable(int position) const {
    return min(max(position, max(ring_before_, -sweeps)), min(ring_after_, length_ + sweeps - 1));
  }

  [[nodiscard]] __device__ bool is_stored(int position) const {
    return position >= 0 && position < length_;
  }

  /// A bit for each of `count` cells from `first` that belongs to the ring.
  template <int count>
  [[nodiscard]] __device__ unsigned ring_bits(int first) const {
    unsigned bits = 0;
#pragma unroll
    for (int cell = 0; cell < count; ++cell) bits |= unsigned{is_ring(first + cell)} << cell;
    return bits;
  }

 private:
  __device__ static int at_most(std::int64_t value, int limit) {
    return value < limit ? static_cast<int>(value) : limit;
  }

  std::int64_t first_;
  int length_;
  int ring_before_;
  int ring_after_;
};

/// The columns at each side of a block that it reads but does not store, in full packs.
template <typename Real, int sweeps>
constexpr int margin_columns = divide_up(sweeps, Pack<Real>::size) * Pack<Real>::size;

/// The start of the pack to read in place of the one at `column`.
template <typename Real, int sweeps>
__device__ int readable_pack(const FusedAxis<sweeps>& columns, int column) {
  return columns.readable(column) & -Pack<Real>::size;
}

}  // namespace preheat::kernels::gpu
