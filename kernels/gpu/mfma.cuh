/// The matrix instructions of AMD's CDNA GPUs.
///
/// Both operands give a lane the same bytes of a row, so the order within a row does not matter.
#pragma once

#include "kernels/gpu/runtime.cuh"
#include "kernels/probes/tensor_kernels.h"

#if defined(__gfx908__)
#define PREHEAT_CDNA 1
#elif defined(__gfx90a__)
#define PREHEAT_CDNA 2
#elif defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
#define PREHEAT_CDNA 3
#elif defined(__gfx950__)
#define PREHEAT_CDNA 4
#else
#define PREHEAT_CDNA 0
#endif

namespace preheat::kernels::gpu {

constexpr const char* unit_kind = "CU";

/// 128 times the die, plus 16 times the shader engine, plus the compute unit. The __smid of older
/// HIP releases gives several units the same number.
__device__ inline unsigned current_unit() {
  unsigned unit = 0;
#if PREHEAT_CDNA >= 1
  unsigned id = 0;
  asm volatile("s_getreg_b32 %0, hwreg(HW_REG_HW_ID)" : "=s"(id));
  unit = (id >> 13 & (PREHEAT_CDNA >= 3 ? 3 : 7)) * 16 + (id >> 8 & 15);
#endif
#if PREHEAT_CDNA >= 3
  asm volatile("s_getreg_b32 %0, hwreg(HW_REG_XCC_ID)" : "=s"(id));
  unit += (id & 15) * 128;
#endif
  return unit;
}

/// For the architecture that is being compiled.
__host__ __device__ constexpr bool has_instruction(probes::Format format) {
  using probes::Format;
  constexpr int generation = PREHEAT_CDNA;
  switch (format) {
    case Format::fp32:
    case Format::fp16:
    case Format::bf16:
    case Format::int8: return generation >= 1;
    case Format::fp64: return generation >= 2;
    case Format::fp8: return generation >= 3;
    case Format::tf32: return generation == 3;
  }
  return false;
}

template <typename Element, int count>
using Vector = Element __attribute__((ext_vector_type(count)));

/// Adds a product of 16 rows and 16 columns to a lane's four sums.
template <probes::Format format, typename Four>
__device__ void mfma([[maybe_unused]] Four& sums, [[maybe_unused]] std::uint64_t left,
                     [[maybe_unused]] std::uint64_t right) {
  using probes::Format;
#define PREHEAT_MFMA(name, Operand, first, second)                        \
  sums = __builtin_amdgcn_mfma_##name(__builtin_bit_cast(Operand, first), \
                                      __builtin_bit_cast(Operand, second), sums, 0, 0, 0)
#define PREHEAT_WHOLE(name, Operand) PREHEAT_MFMA(name, Operand, left, right)
#define PREHEAT_HALVES(name, Operand)                                                     \
  PREHEAT_MFMA(name, Operand, static_cast<unsigned>(left), static_cast<unsigned>(right)), \
      PREHEAT_MFMA(name, Operand, static_cast<unsigned>(left >> 32),                      \
                   static_cast<unsigned>(right >> 32))
#if PREHEAT_CDNA >= 1
  using Halves = Vector<_Float16, 4>;
  using Shorts = Vector<short, PREHEAT_CDNA == 1 ? 2 : 4>;
  if constexpr (format == Format::fp32) PREHEAT_HALVES(f32_16x16x4f32, float);
  if constexpr (format == Format::fp16) PREHEAT_WHOLE(f32_16x16x16f16, Halves);
#endif
#if PREHEAT_CDNA == 1
  if constexpr (format == Format::bf16) PREHEAT_HALVES(f32_16x16x8bf16, Shorts);
#elif PREHEAT_CDNA >= 2
  if constexpr (format == Format::bf16) PREHEAT_WHOLE(f32_16x16x16bf16_1k, Shorts);
  if constexpr (format == Format::fp64) PREHEAT_WHOLE(f64_16x16x4f64, double);
#endif
#if PREHEAT_CDNA >= 3
  if constexpr (format == Format::int8) PREHEAT_WHOLE(i32_16x16x32_i8, long);
  if constexpr (format == Format::fp8) PREHEAT_WHOLE(f32_16x16x32_fp8_fp8, long);
#elif PREHEAT_CDNA >= 1
  if constexpr (format == Format::int8) PREHEAT_HALVES(i32_16x16x16i8, int);
#endif
#if PREHEAT_CDNA == 3
  using Floats = Vector<float, 2>;
  if constexpr (format == Format::tf32) PREHEAT_WHOLE(f32_16x16x8_xf32, Floats);
#endif
#undef PREHEAT_HALVES
#undef PREHEAT_WHOLE
#undef PREHEAT_MFMA
}

/// A wave's 16 rows of the product, with both operands in registers.
template <probes::Format format>
class TensorTile {
  static constexpr int parts = probes::tensor_rows / 16;
  using Sum = std::conditional_t<format == probes::Format::fp64, double,
                                 std::conditional_t<format == probes::Format::int8, int, float>>;

 public:
  using Sums = Vector<Sum, 4>[parts];

  __device__ explicit TensorTile(const probes::Operands& operands) {
    const unsigned row = threadIdx.x % 16;
#pragma unroll
    for (int step = 0; step < probes::tensor_steps; ++step) {
      const unsigned word = step * probes::step_words + threadIdx.x % 64 / 16;
      left_[step] = operands.left[threadIdx.x / 64 * 16 + row][word];
#pragma unroll
      for (int part = 0; part < parts; ++part) {
        right_[step][part] = operands.right[16 * part + row][word];
      }
    }
  }

  __device__ void run_round(Sums& sums) {
    asm volatile("" : "+v"(left_[0]));  // Or the compiler could reuse the last round's sums.
#pragma unroll 1
    for (int product = 0; product < probes::products_per_round; ++product) {
#pragma unroll
      for (int step = 0; step < probes::tensor_steps; ++step) {
#pragma unroll
        for (int part = 0; part < parts; ++part) {
          mfma<format>(sums[part], left_[step], right_[step][part]);
        }
      }
    }
    if constexpr (format == probes::Format::fp8 && PREHEAT_CDNA == 3) {
      // Its fp8 has an exponent bias of 8 where the standard has 7, so each operand reads as half.
#pragma unroll
      for (auto& four : sums) four *= 4;
    }
  }

 private:
  std::uint64_t left_[probes::tensor_steps];
  std::uint64_t right_[probes::tensor_steps][parts];
};

}  // namespace preheat::kernels::gpu
