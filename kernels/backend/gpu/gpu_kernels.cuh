/// Launches the GPU's kernels, and fetches their results.
#pragma once

#include <numeric>
#include <utility>

#include "kernels/backend/gpu/chains.cuh"
#include "kernels/backend/gpu/exact.cuh"
#include "kernels/backend/gpu/plain.cuh"
#include "kernels/backend/gpu/resources.cuh"
#include "kernels/backend/gpu/shapes.cuh"

namespace preheat::kernels::gpu {

/// The little device memory in which kernels leave their results.
struct Results {
  static constexpr int most_fold_blocks = 4096;

  using Norm = double[norm_slots * norm_slot_pitch];

  Norm norm;
  double partials[most_fold_blocks];
  ExactSum exact_sum;
  double folded;
  double distance;
  Tally tally;
  Tally wrong_chains;
  unsigned finished_blocks;
};

template <typename Real>
class GpuKernels final : public Kernels<Real> {
  static_assert(FoldChunk<Real>::thread_terms <= exact_run_length);

 public:
  GpuKernels(const Properties& properties, Stream stream)
      : properties_(properties), stream_(stream), memory_(device_memory(sizeof(Results), stream)) {}

  /// The runtime loads a kernel when it is first asked about. The rarer ones wait for their use.
  [[nodiscard]] Status load() const {
    GPU(FuncAttributes) attributes{};
    for (const void* kernel :
         {reinterpret_cast<const void*>(reduce_kernel<Sum, FoldChunk<Real>, Elements<Real>>),
          reinterpret_cast<const void*>(sweep_2d_kernel<false, Real>)}) {
      const auto status = GPU(FuncGetAttributes)(&attributes, kernel);
      if (status != GPU(Success)) return status;
    }
    return GPU(Success);
  }

  void start_fold(Fold fold, Segment<Real> segment) override {
    with_operator(fold, [&](auto which) {
      fold_terms<decltype(which)>(Elements<Real>{segment.elements}, segment.count);
    });
  }

  void start_dot(Segment<Real> segment, const Real* factors) override {
    fold_terms<Sum>(Products<Real>{{segment.elements}, {factors}}, segment.count);
  }

  void start_chained_sum(Segment<Real> segment, int links) override {
    fold_terms<Sum>(Chained<Real>{{segment.elements}, links}, segment.count);
  }

  /// Leaves a NaN behind, so that a kernel that writes nothing cannot pass with an old result.
  [[nodiscard]] double finish_fold() override {
    is_folding_ = false;
    return take(&results()->folded, 0xff);
  }

  void start_exact_sum(Segment<Real> segment) override {
    launch_exact_sum<ExactChunk<Real>>(segment.elements, segment.count,
                                       reinterpret_cast<Tally*>(&results()->exact_sum),
                                       resident_blocks(ExactChunk<Real>::threads), stream_);
  }

  [[nodiscard]] ExactSum finish_exact_sum() override { return take(&results()->exact_sum); }

  void run_pass(Tile<Real> from, Real* to, const Pass& pass) override {
    if (pass.sweeps > 1) return run_fused<1>(from, to, pass);
    launch_sweep(from, to, (from.is_3d() ? deep_shapes : flat_shapes).at(pass.shape),
                 pass.adds_to_norm ? results()->norm : nullptr, stream_);
  }

  [[nodiscard]] std::vector<std::string> shapes(int sweeps, bool is_3d) const override {
    std::vector<std::string> names;
    if (sweeps > 1) {
      for (const int rows : fused_strip_rows) {
        names.push_back("strips of " + std::to_string(rows) + " rows");
      }
      return names;
    }
    for (const auto& shape : is_3d ? deep_shapes : flat_shapes) {
      names.push_back("blocks of " + std::to_string(shape.across) + 'x' +
                      std::to_string(shape.down) +
                      (is_3d ? 'x' + std::to_string(shape.planes) : ""));
    }
    return names;
  }

  void clear_norm() override { set_bytes(&results()->norm, 0); }

  [[nodiscard]] double squared_norm() override {
    Results::Norm slots;
    fetch(&results()->norm, slots);
    return std::accumulate(std::begin(slots), std::end(slots), 0.0);
  }

  void copy(Tile<Real> from, Tile<Real> to) override {
    launch_plain(copy_tile_kernel<Real>, plain_blocks(from.width * from.height * from.depth), from,
                 to);
  }

  double start_chains(int batches) override {
    if (!chains_) chains_ = make_chains<Real>(/*is_fused=*/true);
    const auto blocks = 8U * batches * properties_.multiProcessorCount;
    chains_kernel<<<blocks, chain_threads, 0, stream_>>>(*chains_, &results()->wrong_chains);
    check_launch();
    return 2.0 * blocks * chain_threads * chain_count * chain_links;
  }

  [[nodiscard]] std::uint64_t take_wrong_chains() override {
    return take(&results()->wrong_chains);
  }

  void fill(Segment<Real> segment) override {
    launch_plain(fill_segment_kernel<Real>, plain_blocks(segment.count), segment);
  }

  [[nodiscard]] std::uint64_t count_altered(Segment<Real> segment) override {
    launch_plain(count_altered_kernel<Real>, plain_blocks(segment.count), segment,
                 &results()->tally);
    return take(&results()->tally);
  }

  void fill(Tile<Real> tile) override {
    launch_plain(fill_tile_kernel<Real>, blocks_over(tile), tile);
  }

  void reference_sweep(Tile<Real> from, Real* to) override {
    launch_plain(reference_sweep_kernel<Real>, blocks_over(from), from, to);
  }

  [[nodiscard]] double squared_distance(Tile<Real> tile, const Real* other) override {
    launch_plain(squared_distance_kernel<Real>, blocks_over(tile), tile, other,
                 &results()->distance);
    return take(&results()->distance);
  }

  [[nodiscard]] std::uint64_t digest(Tile<Real> tile) override {
    launch_plain(digest_kernel<Real>, blocks_over(tile), tile, &results()->tally);
    return take(&results()->tally);
  }

 private:
  [[nodiscard]] Results* results() const { return static_cast<Results*>(memory_.get()); }

  template <typename Value>
  void set_bytes(Value* on_device, int byte) {
    check(GPU(MemsetAsync)(on_device, byte, sizeof(Value), stream_), "clear GPU memory");
  }

  template <typename Value>
  void fetch(const Value* on_device, Value& value) {
    check(GPU(MemcpyAsync)(&value, on_device, sizeof value, GPU(MemcpyDeviceToHost), stream_),
          "copy from the GPU");
    finish(stream_);
  }

  template <typename Value>
  [[nodiscard]] Value take(Value* on_device, int byte_left_behind = 0) {
    Value value{};
    fetch(on_device, value);
    set_bytes(on_device, byte_left_behind);
    return value;
  }

  /// As many as have room for their threads at once.
  [[nodiscard]] int resident_blocks(int threads) const {
    return std::max(1, properties_.maxThreadsPerMultiProcessor / threads) *
           properties_.multiProcessorCount;
  }

  template <typename Operator, typename Terms>
  void fold_terms(Terms terms, std::int64_t count) {
    const ReduceScratch scratch{results()->partials, &results()->finished_blocks,
                                &results()->folded, std::exchange(is_folding_, true)};
    const int blocks = resident_blocks(FoldChunk<Real>::threads);
    launch_reduce<Operator, FoldChunk<Real>>(
        terms, count, scratch, std::min(blocks, int{Results::most_fold_blocks}), stream_);
  }

  /// Finds the pass's depth among `pass_depths`, from this one on.
  template <std::size_t index>
  void run_fused(const Tile<Real>& from, Real* to, const Pass& pass) {
    if constexpr (index < pass_depths.size()) {
      constexpr int sweeps = pass_depths[index];
      if (pass.sweeps != sweeps) return run_fused<index + 1>(from, to, pass);
      launch_fused<Fused<Real, sweeps>>(from, to, pass, fused_strip_rows.at(pass.shape),
                                        properties_.warpSize, stream_);
    } else {
      throw std::logic_error("no kernel fuses so many sweeps");
    }
  }

  [[nodiscard]] static dim3 blocks_over(const Tile<Real>& tile) {
    return plain_blocks(tile.width, tile.height * tile.depth);
  }

  template <typename... Arguments>
  void launch_plain(void (*kernel)(Arguments...), dim3 blocks, Arguments... arguments) {
    kernel<<<blocks, plain_threads, 0, stream_>>>(arguments...);
    check_launch();
  }

  const Properties& properties_;
  Stream stream_;
  Memory memory_;
  bool is_folding_ = false;
  std::optional<Chains<Real>> chains_;
};

}  // namespace preheat::kernels::gpu
