/// One thread's part of a pass, in an order that finds the rows around each row in its cache.
#pragma once

#include "kernels/cpu/vector_kernels.h"
#include "kernels/stencil/kernels.h"

namespace preheat::kernels::cpu {

/// Returns the squares of the changes, if the pass adds to the norm.
template <typename Real>
double sweep_band(const backend::Tile<Real>& from, Real* to, const stencil::Pass& pass,
                  Stores stores);

}  // namespace preheat::kernels::cpu
