/// Stencils on OpenMP threads.
#pragma once

#include "kernels/stencil/kernels.h"

namespace preheat::kernels::cpu {

template <typename Real>
class StencilKernels : public stencil::Kernels<Real> {
 public:
  explicit StencilKernels(int threads) : threads_(threads) {}

  void run_pass(backend::Tile<Real> from, Real* to, const stencil::Pass& pass) override;
  [[nodiscard]] std::vector<std::string> shapes(int /*sweeps*/, bool /*is_3d*/) const override {
    return {"a band a thread"};
  }
  void clear_norm() override { squared_norm_ = 0; }
  [[nodiscard]] double squared_norm() override { return squared_norm_; }
  void copy(backend::Tile<Real> from, backend::Tile<Real> to) override;

  void fill(backend::Tile<Real> tile) override;
  void reference_sweep(backend::Tile<Real> from, Real* to) override;
  [[nodiscard]] double squared_distance(backend::Tile<Real> tile, const Real* other) override;
  [[nodiscard]] std::uint64_t digest(backend::Tile<Real> tile) override;

 private:
  int threads_;
  double squared_norm_ = 0;
};

extern template class StencilKernels<float>;
extern template class StencilKernels<double>;

}  // namespace preheat::kernels::cpu
