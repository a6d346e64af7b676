/// Keeps the tensor cores of every SM busy with one matrix product, and fetches the digests.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/gpu/results.cuh"
#ifdef __HIP__
#include "kernels/gpu/mfma.cuh"
#else
#include "kernels/gpu/mma.cuh"
#endif

namespace preheat::kernels::gpu {

/// A wave for each 16 rows, which is also one for each tensor core of an SM.
constexpr int tensor_waves = probes::tensor_rows / 16;

template <template <probes::Format> class Tile, probes::Format format>
__global__ void __launch_bounds__(tensor_waves* wave_lanes)
    tensor_kernel([[maybe_unused]] const probes::Operands* operands, [[maybe_unused]] int rounds,
                  [[maybe_unused]] probes::BlockResult* results) {
  if constexpr (has_instruction(format)) {
    Tile<format> tile(*operands);
    Tally digest = 0;
#pragma unroll 1
    for (int round = 0; round < rounds; ++round) {
      typename Tile<format>::Sums sums = {};
      tile.run_round(sums);
      std::uint32_t words[sizeof sums / 4];
      __builtin_memcpy(words, sums, sizeof sums);
#pragma unroll
      for (const auto word : words) digest += probes::result_term(word);
    }
    atomicAdd(reinterpret_cast<Tally*>(&results[blockIdx.x].digest), digest);
    if (threadIdx.x == 0) results[blockIdx.x].unit = current_unit();
  }
}

/// Only the GPU knows which of the build's architectures its code was compiled for.
template <int count>
__global__ void supported_formats_kernel(unsigned* bits) {
  for (int format = 0; format < count; ++format) {
    if (has_instruction(static_cast<probes::Format>(format))) *bits |= 1U << format;
  }
}

/// `Tile` is a wave's part of the product, like TensorTile.
template <template <probes::Format> class Tile>
class TensorLauncher final : public probes::TensorKernels {
 public:
  /// Loads the kernels, and waits for nothing else.
  TensorLauncher(const Properties& properties, Stream stream)
      : stream_(stream), threads_(tensor_waves * properties.warpSize), fields_(stream) {
    for (int format = 0; format < probes::format_count; ++format) {
      int resident = 0;
      check(GPU(OccupancyMaxActiveBlocksPerMultiprocessor)(&resident, kernels[format], threads_, 0),
            "load the tensor cores' kernels");
      // No SM can be left out when the blocks take all the room that there is.
      blocks_[format] = std::max(resident, 1) * properties.multiProcessorCount;
    }
    results_ = device_memory(bytes_of(*std::max_element(blocks_.begin(), blocks_.end())), stream);
  }

  [[nodiscard]] const char* unit_name() const override { return unit_kind; }

  [[nodiscard]] bool supports(probes::Format format) override {
    if (!supported_) {
      supported_formats_kernel<probes::format_count><<<1, 1, 0, stream_>>>(&fields_->supported);
      check_launch();
      supported_ = fields_.take(&fields_->supported);
    }
    return (*supported_ >> static_cast<int>(format) & 1) != 0;
  }

  void set_operands(const probes::Operands& operands) override {
    check(GPU(MemcpyAsync)(&fields_->operands, &operands, sizeof operands, GPU(MemcpyHostToDevice),
                           stream_),
          "copy to the GPU");
    finish(stream_);
  }

  void start_rounds(probes::Format format, int rounds) override {
    const auto kernel = kernels[static_cast<int>(format)];
    started_ = blocks_[static_cast<int>(format)];
    kernel<<<started_, threads_, 0, stream_>>>(&fields_->operands, rounds,
                                               static_cast<probes::BlockResult*>(results_.get()));
    check_launch();
  }

  [[nodiscard]] std::vector<probes::BlockResult> take_results() override {
    std::vector<probes::BlockResult> results(started_);
    check(GPU(MemcpyAsync)(results.data(), results_.get(), bytes_of(started_),
                           GPU(MemcpyDeviceToHost), stream_),
          "copy from the GPU");
    check(GPU(MemsetAsync)(results_.get(), 0, bytes_of(started_), stream_), "clear GPU memory");
    finish(stream_);
    return results;
  }

 private:
  using Format = probes::Format;
  using Kernel = void (*)(const probes::Operands*, int, probes::BlockResult*);
  struct Fields {
    probes::Operands operands;
    unsigned supported;
  };

  static std::size_t bytes_of(int blocks) { return blocks * sizeof(probes::BlockResult); }

  /// In the order of the enum.
  static inline const std::array<Kernel, probes::format_count> kernels{
      tensor_kernel<Tile, Format::fp64>, tensor_kernel<Tile, Format::fp32>,
      tensor_kernel<Tile, Format::tf32>, tensor_kernel<Tile, Format::fp16>,
      tensor_kernel<Tile, Format::bf16>, tensor_kernel<Tile, Format::fp8>,
      tensor_kernel<Tile, Format::int8>};

  Stream stream_;
  int threads_;
  Results<Fields> fields_;
  std::array<int, probes::format_count> blocks_{};
  backend::Memory results_;
  /// A bit for each format.
  std::optional<unsigned> supported_;
  int started_ = 0;
};

}  // namespace preheat::kernels::gpu
