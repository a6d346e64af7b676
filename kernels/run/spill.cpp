#include "kernels/run/spill.h"

#include <algorithm>

#include "common/units.h"

namespace preheat::kernels::run {
namespace {

/// A link needs half a millisecond for this, which dwarfs the cost of starting a copy.
constexpr std::uint64_t chunk_bytes = 32 * mebibyte;

}  // namespace

SpillPlan plan_spill(const Buffers& buffers, const Allowance& allowance) {
  const auto bytes_of_all = [&](std::uint64_t units) {
    return saturating_multiply(buffers.bytes_of(units), buffers.count);
  };
  SpillPlan plan{.resident_units = buffers.units, .need = {bytes_of_all(buffers.units)}};
  if (!allowance.may_spill || plan.need.device_bytes <= allowance.device_bytes) return plan;

  const auto budget = allowance.device_bytes / buffers.count;
  // A halo is uploaded with every chunk, so it should be a small part of one.
  const auto wanted_bytes = std::max(chunk_bytes, saturating_multiply(buffers.extra_bytes, 4));
  // The windows take a quarter at most, unless one unit is more than that.
  plan.chunk_units = std::clamp<std::uint64_t>(
      std::min(wanted_bytes, budget / 8) / buffers.unit_bytes, 1, buffers.units);
  const auto window_bytes = saturating_multiply(buffers.bytes_of(plan.chunk_units), 2);
  const auto taken = saturating_add(window_bytes, buffers.extra_bytes);
  plan.resident_units = (budget - std::min(budget, taken)) / buffers.unit_bytes;
  plan.spilled_units = buffers.units - plan.resident_units;
  plan.need = {saturating_add(bytes_of_all(plan.resident_units),
                              saturating_multiply(window_bytes, buffers.count)),
               bytes_of_all(plan.spilled_units)};
  return plan;
}

}  // namespace preheat::kernels::run
