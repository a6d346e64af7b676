/// Launches the stencils' kernels, and fetches their results.
#pragma once

#include <numeric>

#include "kernels/gpu/plain.cuh"
#include "kernels/gpu/results.cuh"
#include "kernels/gpu/shapes.cuh"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::gpu {

template <typename Real>
class StencilKernels final : public stencil::Kernels<Real> {
 public:
  explicit StencilKernels(Stream stream) : stream_(stream), results_(stream) {}

  /// Loads the commonest kernel, by asking the runtime about it. The others load on first use.
  [[nodiscard]] static Status load() {
    GPU(FuncAttributes) attributes{};
    return GPU(FuncGetAttributes)(&attributes,
                                  reinterpret_cast<const void*>(sweep_2d_kernel<false, Real>));
  }

  void run_pass(backend::Tile<Real> from, Real* to, const stencil::Pass& pass) override {
    if (pass.sweeps > 1) return run_fused<1>(from, to, pass);
    launch_sweep(from, to, (from.is_3d() ? deep_shapes : flat_shapes).at(pass.shape),
                 pass.adds_to_norm ? results_->norm : nullptr, stream_);
  }

  [[nodiscard]] std::vector<std::string> shapes(int sweeps, bool is_3d) const override {
    std::vector<std::string> names;
    if (sweeps > 1 && is_3d) {
      for (const int planes : fused_block_planes) {
        names.push_back("blocks of " + std::to_string(planes) + " planes");
      }
      return names;
    }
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

  void clear_norm() override { results_.set_bytes(&results_->norm, 0); }

  [[nodiscard]] double squared_norm() override {
    decltype(Fields::norm) slots;
    results_.fetch(&results_->norm, slots);
    return std::accumulate(std::begin(slots), std::end(slots), 0.0);
  }

  void copy(backend::Tile<Real> from, backend::Tile<Real> to) override {
    launch_plain(stream_, copy_tile_kernel<Real>,
                 plain_blocks(from.width * from.height * from.depth), from, to);
  }

  void fill(backend::Tile<Real> tile) override {
    launch_plain(stream_, fill_tile_kernel<Real>, blocks_over(tile), tile);
  }

  void reference_sweep(backend::Tile<Real> from, Real* to) override {
    launch_plain(stream_, reference_sweep_kernel<Real>, blocks_over(from), from, to);
  }

  [[nodiscard]] double squared_distance(backend::Tile<Real> tile, const Real* other) override {
    launch_plain(stream_, squared_distance_kernel<Real>, blocks_over(tile), tile, other,
                 &results_->distance);
    return results_.take(&results_->distance);
  }

  [[nodiscard]] std::uint64_t digest(backend::Tile<Real> tile) override {
    launch_plain(stream_, digest_kernel<Real>, blocks_over(tile), tile, &results_->tally);
    return results_.take(&results_->tally);
  }

 private:
  struct Fields {
    double norm[norm_slots * norm_slot_pitch];
    double distance;
    Tally tally;
  };

  /// Finds the pass's depth among `pass_depths`, from this one on.
  template <std::size_t index>
  void run_fused(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass) {
    if constexpr (index < stencil::pass_depths.size()) {
      constexpr int sweeps = stencil::pass_depths[index];
      if (pass.sweeps != sweeps) return run_fused<index + 1>(from, to, pass);
      if (!from.is_3d()) {
        return launch_fused_2d<Fused2d<Real, sweeps>>(from, to, pass,
                                                      fused_strip_rows.at(pass.shape), stream_);
      }
      if constexpr (sweeps <= stencil::deepest_3d_pass) {
        return launch_fused_3d<Fused3d<Real, sweeps>>(from, to, pass,
                                                      fused_block_planes.at(pass.shape), stream_);
      }
    }
    throw std::logic_error("no kernel fuses this many sweeps");
  }

  [[nodiscard]] static dim3 blocks_over(const backend::Tile<Real>& tile) {
    return plain_blocks(tile.width, tile.height * tile.depth);
  }

  Stream stream_;
  Results<Fields> results_;
};

}  // namespace preheat::kernels::gpu
