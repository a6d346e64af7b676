/// The launch shapes. The first of each list does well on an H100 and an H200; tuning tries the
/// others.
#pragma once

#include <array>
#include <type_traits>

#include "kernels/gpu/fused_2d.cuh"
#include "kernels/gpu/fused_3d.cuh"
#include "kernels/gpu/terms.cuh"

namespace preheat::kernels::gpu {

template <typename Real>
using FoldChunk = ChunkShape<Real, 512, 4>;
template <typename Real>
using ExactChunk = ChunkShape<Real, 512, 4>;

constexpr std::array<SweepShape, 4> flat_shapes{{{64, 4}, {128, 1}, {256, 1}, {64, 8}}};
/// The next block reads a block's last two planes again. The larger they are, the shorter a walk
/// must be for them to be still in the L2 cache.
constexpr std::array<SweepShape, 4> deep_shapes{
    {{32, 8, 4}, {32, 4, 2, true}, {64, 4, 3, true}, {32, 8, 8}}};

/// A long walk repeats few rows or planes, but a small grid needs short ones to fill the GPU.
constexpr std::array<int, 5> fused_strip_rows{384, 192, 64, 24, 8};
constexpr std::array<int, 4> fused_block_planes{128, 256, 48, 16};

/// The deep shapes nearly fill the registers of sm_90, and one that spills is much slower. fp64 has
/// half as many cells in a pack, so its deep margins need a third pack in each lane.
template <typename Real, int sweeps>
constexpr auto strip_shape() {
  if constexpr (sweeps <= 8) {
    return StripShape<Real, sweeps, 2, 2, 4, (sweeps > 4 ? 6 : 8)>{};
  } else if constexpr (std::is_same_v<Real, double>) {
    return StripShape<Real, sweeps, 4, 3, 4, (sweeps > 12 ? 2 : 3)>{};
  } else if constexpr (sweeps <= 12) {
    return StripShape<Real, sweeps, 4, 2, 4, 4>{};
  } else {
    return StripShape<Real, sweeps, 4, 2, 8, 3>{};
  }
}

template <typename Real, int sweeps>
using Fused2d = decltype(strip_shape<Real, sweeps>());

/// Four sweeps take all the 48 KiB of shared memory that a CUDA kernel can declare.
template <typename Real, int sweeps>
using Fused3d = std::conditional_t<sweeps <= 2, RectangleShape<Real, sweeps, 32, 8, 2, 3>,
                                   RectangleShape<Real, sweeps, 16, 24, 3, 1>>;

}  // namespace preheat::kernels::gpu
