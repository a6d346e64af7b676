/// The launch shapes. The first of each list does well on an H100 and an H200; tuning tries the
/// others.
#pragma once

#include <array>

#include "kernels/gpu/fused.cuh"
#include "kernels/gpu/terms.cuh"

namespace preheat::kernels::gpu {

template <typename Real>
using FoldChunk = ChunkShape<Real, 512, 4>;
template <typename Real>
using ExactChunk = ChunkShape<Real, 512, 4>;

constexpr std::array<SweepShape, 4> flat_shapes{{{64, 4}, {128, 1}, {256, 1}, {64, 8}}};
constexpr std::array<SweepShape, 4> deep_shapes{{{32, 8, 8}, {32, 8, 4}, {64, 4, 4}, {64, 4, 16}}};

/// A long strip repeats few rows, but a small grid needs short ones to fill the GPU.
constexpr std::array<int, 6> fused_strip_rows{192, 384, 128, 64, 24, 8};

/// Deep passes are faster with all the registers that they want than with more waves.
template <typename Real, int sweeps>
using Fused = FusedShape<Real, sweeps, 1, sweeps <= 4 ? 4 : 6,
                         sweeps <= 4   ? 16
                         : sweeps <= 8 ? 12
                                       : 8>;

}  // namespace preheat::kernels::gpu
