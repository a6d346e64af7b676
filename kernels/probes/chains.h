/// The chains of multiply-adds that measure arithmetic, and their right answers.
#pragma once

#include <cmath>

#include "kernels/backend/views.h"

namespace preheat::kernels::probes {

/// Independent chains in each lane: enough to hide the latency of any unit.
constexpr int chain_count = 12;
/// Multiply-adds in each chain of one batch.
constexpr int chain_links = 4096;

/// A link is `value * factor + addend`. The factor is just short of -1, so the value changes in
/// every link and stays in range, and an error in any link lasts to the end.
template <typename Real>
struct Chains {
  Real factor = static_cast<Real>(-0.99998713579024681);
  Real addend = static_cast<Real>(0.31830988618379067);
  Real starts[chain_count] = {};
  Real ends[chain_count] = {};
};

/// Worked out on the host. A processor without a fused multiply-add rounds twice in each link.
template <typename Real>
[[nodiscard]] Chains<Real> make_chains(bool is_fused) {
  Chains<Real> chains;
  for (int chain = 0; chain < chain_count; ++chain) {
    Real value = chains.starts[chain] = 1 + static_cast<Real>(chain + 1) / 17;
    for (int link = 0; link < chain_links; ++link) {
      const volatile Real product = value * chains.factor;  // Volatile, so it is not contracted.
      value = is_fused ? std::fma(value, chains.factor, chains.addend) : product + chains.addend;
    }
    chains.ends[chain] = value;
  }
  return chains;
}

}  // namespace preheat::kernels::probes
