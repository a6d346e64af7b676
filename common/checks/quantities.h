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
inline constexpr Unit integer_rate{"OP/s", flop_rate.metric};

/// What a rate depends on. It starts at 1, so that a row without one is rejected.
enum class Scope {
  /// The device alone.
  device = 1,
  /// The path between a GPU and the host. Other jobs share it, and a CPU has none.
  host_link,
  /// A GPU's tensor cores. It has figures only for the formats that they support.
  tensor_cores,
  /// The path from one GPU to another. Each pair has its own rate.
  peer_link,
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

/// Models of one architecture differ up to fivefold in these rates, and the driver does not tell
/// which it has, so they have no floor from a peak.
[[nodiscard]] constexpr QuantitySpec tensor_row(Quantity quantity, std::string_view name,
                                                std::string_view heading,
                                                std::string_view config_key,
                                                Unit unit = flop_rate) {
  return {.quantity = quantity,
          .name = name,
          .heading = heading,
          .unit = unit,
          .scope = Scope::tensor_cores,
          .peak = no_peak,
          .steady = {0, 2},
          .other = {0, 3},
          .probe_version = 1,
          .config_key = config_key};
}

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
    tensor_row(v1::Figure::TENSOR_FP64, "fp64 on tensor cores", "FP64", "min_tensor_fp64"),
    tensor_row(v1::Figure::TENSOR_FP32, "fp32 on tensor cores", "FP32", "min_tensor_fp32"),
    tensor_row(v1::Figure::TENSOR_TF32, "tf32 on tensor cores", "TF32", "min_tensor_tf32"),
    tensor_row(v1::Figure::TENSOR_FP16, "fp16 on tensor cores", "FP16", "min_tensor_fp16"),
    tensor_row(v1::Figure::TENSOR_BF16, "bf16 on tensor cores", "BF16", "min_tensor_bf16"),
    tensor_row(v1::Figure::TENSOR_FP8, "fp8 on tensor cores", "FP8", "min_tensor_fp8"),
    tensor_row(v1::Figure::TENSOR_INT8, "int8 on tensor cores", "INT8", "min_tensor_int8",
               integer_rate),
    {.quantity = v1::Figure::SUSTAINED_TENSOR,
     .name = "tensor cores under load",
     .heading = "HOT",
     .unit = flop_rate,
     .scope = Scope::tensor_cores,
     .deep_only = true,
     .peak = no_peak,
     // The power limit sets this rate, and healthy chips differ in the power that they need.
     .steady = {0, 2},
     .other = {0, 3},
     .probe_version = 1,
     .config_key = "min_sustained_tensor"},
    {.quantity = v1::Figure::PEER_COPY,
     .name = "copies to another GPU",
     .heading = "TO GPU",
     .unit = byte_rate,
     .scope = Scope::peer_link,
     .deep_only = true,
     .peak = no_peak,
     .steady = {0, 2},
     .other = {0, 2},
     .probe_version = 1,
     .config_key = "min_peer_copy"},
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
