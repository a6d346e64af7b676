/// One thread's part of a pass, in an order that finds the rows around each row in its cache.
#pragma once

#include "kernels/backend/cpu/vector_kernels.h"

namespace preheat::kernels {

/// Gives the squares of the changes, if the pass adds to the norm.
template <typename Real>
double sweep_band(const Tile<Real>& from, Real* to, const Pass& pass, Stores stores);

}  // namespace preheat::kernels
