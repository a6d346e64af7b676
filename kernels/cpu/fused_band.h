/// One thread's part of a pass of several sweeps.
#pragma once

#include "kernels/cpu/vector_kernels.h"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::cpu {

template <typename Real>
void sweep_fused_band(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                      Stores stores);

}  // namespace preheat::kernels::cpu
