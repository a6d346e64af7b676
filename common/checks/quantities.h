/// The table of the quantities that a check measures.
///
/// A new quantity takes a value in Figure.Quantity (health.proto), a row here, and a probe in
/// kernels/check/measurement.cpp. If one of the three is missing, the build fails.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "common/checks/peaks.h"
#include "preheat/v1/health.pb.h"

namespace preheat::checks {

using Quantity = v1::Figure::Quantity;

struct Unit {
  std::string_view symbol;
  /// The metrics are preheat_check_<metric> and preheat_check_floor_<metric>.
  std::string_view metric;
};

inline constexpr Unit byte_rate{"B/s", "bytes_per_second"};
inline constexpr Unit flop_rate{"FLOP/s", "flops_per_second"};

/// What a rate depends on. It starts at 1, so that a row without one is rejected.
enum class Scope {
  /// The device alone.
  device = 1,
  /// The path between a GPU and the host. Other jobs share it, and a CPU has none.
  host_link,
};

struct Margin {
  /// The floor, as a fraction of the peak.
  double fraction_of_peak;
  /// Multiplies `tolerance` under [check], for the floors from siblings and from the baseline.
  double tolerance_factor;
};

struct QuantitySpec {
  Quantity quantity;
  /// In a sentence.
  std::string_view name;
  /// In a table.
  std::string_view heading;
  Unit unit;
  Scope scope;
  /// Measured only by a deep check.
  bool deep_only;
  PeakFunction peak;
  /// For an undivided NVIDIA GPU with HBM, from Volta on.
  Margin steady;
  /// For all others, whose rates vary more: ECC costs GDDR bandwidth, small cards boost as far as
  /// their power allows, and the slices of a GPU affect each other.
  Margin other;
  /// Raise it when a change to the probe changes what a healthy device measures. Baselines from
  /// other versions are then ignored and learned again.
  std::uint32_t probe_version;
  /// The key under [check] that replaces the floor from the peak. Rows may share one.
  std::string_view config_key;
};

/// In the order of the enum.
inline constexpr auto quantities = std::to_array<QuantitySpec>({
    {.quantity = v1::Figure::MEMORY_BANDWIDTH,
     .name = "memory bandwidth",
     .heading = "MEMORY",
     .unit = byte_rate,
     .scope = Scope::device,
     .peak = memory_peak,
     // An H100 reads 92% of its peak and an H200 95%, so either fails when 15% slower.
     .steady = {0.82, 1},
     .other = {0.55, 1},
     .probe_version = 1,
     .config_key = "min_memory_bandwidth"},
    {.quantity = v1::Figure::FP32_ARITHMETIC,
     .name = "fp32 arithmetic",
     .heading = "FP32",
     .unit = flop_rate,
     .scope = Scope::device,
     .peak = fp32_peak,
     .steady = {0.60, 1},
     .other = {0.30, 2},
     .probe_version = 1,
     .config_key = "min_fp32"},
    {.quantity = v1::Figure::FP64_ARITHMETIC,
     .name = "fp64 arithmetic",
     .heading = "FP64",
     .unit = flop_rate,
     .scope = Scope::device,
     .peak = fp64_peak,
     .steady = {0.60, 1},
     .other = {0.30, 2},
     .probe_version = 1,
     .config_key = "min_fp64"},
    {.quantity = v1::Figure::HOST_TO_DEVICE,
     .name = "copies from the host",
     .heading = "FROM HOST",
     .unit = byte_rate,
     .scope = Scope::host_link,
     .peak = host_link_peak,
     // Just above what a link with half of its lanes can reach.
     .steady = {0.45, 4},
     .other = {0.45, 4},
     .probe_version = 1,
     .config_key = "min_host_link"},
    {.quantity = v1::Figure::DEVICE_TO_HOST,
     .name = "copies to the host",
     .heading = "TO HOST",
     .unit = byte_rate,
     .scope = Scope::host_link,
     .peak = host_link_peak,
     .steady = {0.45, 4},
     .other = {0.45, 4},
     .probe_version = 1,
     .config_key = "min_host_link"},
    {.quantity = v1::Figure::SUSTAINED_BANDWIDTH,
     .name = "memory bandwidth under load",
     .heading = "HOT MEMORY",
     .unit = byte_rate,
     .scope = Scope::device,
     .deep_only = true,
     .peak = memory_peak,
     .steady = {0.65, 1.5},
     .other = {0.45, 2},
     .probe_version = 1,
     .config_key = "min_memory_bandwidth"},
    {.quantity = v1::Figure::SUSTAINED_ARITHMETIC,
     .name = "fp32 arithmetic under load",
     .heading = "HOT FP32",
     .unit = flop_rate,
     .scope = Scope::device,
     .deep_only = true,
     .peak = fp32_peak,
     .steady = {0.45, 2},
     .other = {0.20, 3},
     .probe_version = 1,
     .config_key = "min_fp32"},
});

/// Whether `rows` has one row for each value of the enum, in order.
template <typename Rows>
[[nodiscard]] constexpr bool covers_every_quantity(const Rows& rows) {
  int last = 0;
  for (const auto& row : rows) {
    if (row.quantity != ++last) return false;
  }
  return last == v1::Figure::Quantity_MAX;
}

[[nodiscard]] constexpr bool is_complete(const QuantitySpec& row) {
  return !row.name.empty() && !row.heading.empty() && !row.unit.metric.empty() &&
         row.scope != Scope{} && row.steady.tolerance_factor > 0 &&
         row.other.tolerance_factor > 0 && row.probe_version > 0 && !row.config_key.empty();
}

static_assert(covers_every_quantity(quantities), "each Figure.Quantity needs a row, in order");
static_assert(std::ranges::all_of(quantities, is_complete), "a row of the table lacks a column");

/// Null for a quantity that this release does not know. A newer node may report one, and a newer
/// release may have stored one.
[[nodiscard]] constexpr const QuantitySpec* find_quantity(int quantity) {
  return quantity >= 1 && quantity <= std::ssize(quantities) ? &quantities[quantity - 1] : nullptr;
}

}  // namespace preheat::checks
