/// NVIDIA's matrix instructions: wgmma on Hopper, and mma elsewhere.
///
/// Both operands give a lane the same bytes of a row, so the order within a row does not matter.
#pragma once

#include "kernels/gpu/runtime.cuh"
#include "kernels/probes/tensor_kernels.h"

namespace preheat::kernels::gpu {

constexpr const char* unit_kind = "SM";

__device__ inline unsigned current_unit() {
  unsigned unit = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(unit));
  return unit;
}

/// For the architecture that is being compiled.
__host__ __device__ constexpr bool has_instruction(probes::Format format) {
  using probes::Format;
#ifdef __CUDA_ARCH__
  constexpr int architecture = __CUDA_ARCH__;
#else
  constexpr int architecture = 0;
#endif
  constexpr bool knows_fp8 = CUDART_VERSION >= 12040;
  switch (format) {
    case Format::fp16:
    case Format::int8: return architecture >= 750;
    case Format::fp64:
    case Format::tf32:
    case Format::bf16: return architecture >= 800;
    case Format::fp8: return architecture >= 890 && knows_fp8;
    case Format::fp32: break;
  }
  return false;
}

/// A lane's 8 bytes of two left rows, which are 8 rows apart.
struct LeftFragment {
  std::uint64_t upper;
  std::uint64_t lower;

  __device__ static LeftFragment of(const probes::Operands& operands, int step) {
    const unsigned row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    const unsigned word = step * probes::step_words + threadIdx.x % 4;
    return {operands.left[row][word], operands.left[row + 8][word]};
  }
};

__device__ inline unsigned low_half(std::uint64_t word) { return static_cast<unsigned>(word); }
__device__ inline unsigned high_half(std::uint64_t word) { return low_half(word >> 32); }

#define PREHEAT_LEFT(left)                                                          \
  "r"(low_half(left.upper)), "r"(low_half(left.lower)), "r"(high_half(left.upper)), \
      "r"(high_half(left.lower))
#define PREHEAT_FOUR(sums, first) \
  "+r"(sums[first]), "+r"(sums[first + 1]), "+r"(sums[first + 2]), "+r"(sums[first + 3])

/// Adds a product of 16 rows and 8 columns to a lane's four sums.
template <probes::Format format>
__device__ void mma(unsigned* sums, LeftFragment left, std::uint64_t right) {
  using probes::Format;
#if __CUDA_ARCH__ >= 800
#define PREHEAT_MMA(shape, types)                                                 \
  asm volatile("mma.sync.aligned." shape ".row.col." types                        \
               " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : PREHEAT_FOUR(sums, 0)                                            \
               : PREHEAT_LEFT(left), "r"(low_half(right)), "r"(high_half(right)))
  if constexpr (format == Format::tf32) PREHEAT_MMA("m16n8k8", "f32.tf32.tf32.f32");
  if constexpr (format == Format::fp16) PREHEAT_MMA("m16n8k16", "f32.f16.f16.f32");
  if constexpr (format == Format::bf16) PREHEAT_MMA("m16n8k16", "f32.bf16.bf16.f32");
  if constexpr (format == Format::fp8) PREHEAT_MMA("m16n8k32", "f32.e4m3.e4m3.f32");
  if constexpr (format == Format::int8) PREHEAT_MMA("m16n8k32", "s32.s8.s8.s32");
#undef PREHEAT_MMA
#else
  // Turing's instructions are smaller.
#pragma unroll
  for (int shift = 0; shift < 64; shift += 32) {
    const unsigned rows[] = {low_half(left.upper >> shift), low_half(left.lower >> shift)};
    if constexpr (format == Format::fp16) {
      asm volatile(
          "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
          " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
          : PREHEAT_FOUR(sums, 0)
          : "r"(rows[0]), "r"(rows[1]), "r"(low_half(right >> shift)));
    } else {
      asm volatile(
          "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0, %1}, {%4}, {%6}, {%0, %1};"
          "mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%2, %3}, {%5}, {%6}, {%2, %3};"
          : PREHEAT_FOUR(sums, 0)
          : "r"(rows[0]), "r"(rows[1]), "r"(low_half(right >> shift)));
    }
  }
#endif
}

template <probes::Format format>
__device__ void mma(std::uint64_t* sums, LeftFragment left, std::uint64_t right) {
  asm volatile(
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
      // Hopper runs the smaller shape at half its rate.
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64"
      " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
#else
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#endif
      : "+l"(sums[0]), "+l"(sums[1]), "+l"(sums[2]), "+l"(sums[3])
      : "l"(left.upper), "l"(left.lower), "l"(right));
}

/// A warp's 16 rows of the product, with both operands in registers.
template <probes::Format format>
class MmaTile {
 public:
  using Sums = std::conditional_t<format == probes::Format::fp64, std::uint64_t, unsigned>[32];

  __device__ explicit MmaTile(const probes::Operands& operands) {
#pragma unroll
    for (int step = 0; step < probes::tensor_steps; ++step) {
      left_[step] = LeftFragment::of(operands, step);
#pragma unroll
      for (int part = 0; part < parts; ++part) {
        right_[step][part] = operands.right[8 * part + threadIdx.x % 32 / 4]
                                           [step * probes::step_words + threadIdx.x % 4];
      }
    }
  }

  __device__ void run_round(Sums& sums) {
#pragma unroll 1
    for (int product = 0; product < probes::products_per_round; ++product) {
#pragma unroll
      for (int step = 0; step < probes::tensor_steps; ++step) {
#pragma unroll
        for (int part = 0; part < parts; ++part) {
          mma<format>(sums + 4 * part, left_[step], right_[step][part]);
        }
      }
    }
  }

 private:
  static constexpr int parts = probes::tensor_rows / 8;
  LeftFragment left_[probes::tensor_steps];
  std::uint64_t right_[probes::tensor_steps][parts];
};

#define PREHEAT_ALL(sums)                                                                      \
  PREHEAT_FOUR(sums, 0), PREHEAT_FOUR(sums, 4), PREHEAT_FOUR(sums, 8), PREHEAT_FOUR(sums, 12), \
      PREHEAT_FOUR(sums, 16), PREHEAT_FOUR(sums, 20), PREHEAT_FOUR(sums, 24),                  \
      PREHEAT_FOUR(sums, 28)

/// The same rows, but the block's four warps work as one, and the right operand is in shared
/// memory.
template <probes::Format format>
class WgmmaTile {
 public:
  using Sums = unsigned[32];

  __device__ explicit WgmmaTile(const probes::Operands& operands) {
    // The instruction reads matrices of 8 rows by 16 bytes. Two, side by side, make a step.
    __shared__ alignas(128) unsigned right[probes::tensor_steps][probes::tensor_rows / 8][2][8][4];
    constexpr std::uint64_t strides = std::uint64_t{sizeof right[0][0][0] / 16} << 16 |
                                      std::uint64_t{sizeof right[0][0] / 16} << 32;
    const unsigned column = threadIdx.x % 4;
#pragma unroll
    for (int step = 0; step < probes::tensor_steps; ++step) {
      left_[step] = LeftFragment::of(operands, step);
      descriptors_[step] = strides | (__cvta_generic_to_shared(right[step]) & 0x3ffff) / 16;
      for (unsigned row = threadIdx.x / 4; row < probes::tensor_rows; row += 32) {
        const auto word = operands.right[row][step * probes::step_words + column];
        right[step][row / 8][0][row % 8][column] = low_half(word);
        right[step][row / 8][1][row % 8][column] = high_half(word);
      }
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
  }

  __device__ void run_round(Sums& sums) {
    // Naming the sums keeps the compiler from moving their other uses between these two.
    asm volatile("wgmma.fence.sync.aligned;" : PREHEAT_ALL(sums)::"memory");
#pragma unroll
    for (int index = 0; index < probes::products_per_round * probes::tensor_steps; ++index) {
      const int step = index % probes::tensor_steps;
      add_step(sums, left_[step], descriptors_[step]);
    }
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : PREHEAT_ALL(sums)::"memory");
  }

 private:
  __device__ static void add_step(Sums& sums, LeftFragment left, std::uint64_t right) {
    using probes::Format;
    // The options say: keep the sums, negate neither operand, and do not transpose.
#define PREHEAT_WGMMA(kind, options)                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64" kind                                     \
               " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16," \
               " %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}," \
               " {%32, %33, %34, %35}, %36, " options ";"                                     \
               : PREHEAT_ALL(sums)                                                            \
               : PREHEAT_LEFT(left), "l"(right))
    if constexpr (format == Format::tf32) PREHEAT_WGMMA("k8.f32.tf32.tf32", "1, 1, 1");
    if constexpr (format == Format::fp16) PREHEAT_WGMMA("k16.f32.f16.f16", "1, 1, 1, 0");
    if constexpr (format == Format::bf16) PREHEAT_WGMMA("k16.f32.bf16.bf16", "1, 1, 1, 0");
    if constexpr (format == Format::fp8) PREHEAT_WGMMA("k32.f32.e4m3.e4m3", "1, 1, 1");
    if constexpr (format == Format::int8) PREHEAT_WGMMA("k32.s32.s8.s8", "1");
#undef PREHEAT_WGMMA
  }

  LeftFragment left_[probes::tensor_steps];
  std::uint64_t descriptors_[probes::tensor_steps];
};

#undef PREHEAT_ALL
#undef PREHEAT_FOUR
#undef PREHEAT_LEFT

// On Hopper, mma reaches two thirds of the peak, and turns fp8 into fp16. wgmma has no fp64.
template <probes::Format format>
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
using FastestTile =
    std::conditional_t<format == probes::Format::fp64, MmaTile<format>, WgmmaTile<format>>;
#else
using FastestTile = MmaTile<format>;
#endif

/// Not an alias, since a kernel's name must be the same for every architecture.
template <probes::Format format>
struct TensorTile : FastestTile<format> {
  __device__ explicit TensorTile(const probes::Operands& operands)
      : FastestTile<format>(operands) {}
};

}  // namespace preheat::kernels::gpu
