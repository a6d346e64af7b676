#include "common/inventory/peaks.h"

#include <algorithm>
#include <array>

#include "common/text.h"

namespace preheat {
namespace {

struct Architecture {
  std::string_view name;  ///< Ends in * for a family.
  UnitRates rates;
};

// Twice the fused multiply-adds in the vendors' tables of instruction throughput.
constexpr std::array<Architecture, 26> architectures{{
    {"sm_60", {128, 64}},   {"sm_61", {256, 8}},    {"sm_62", {256, 8}},   {"sm_70", {128, 64}},
    {"sm_72", {128, 4}},    {"sm_75", {128, 4}},    {"sm_80", {128, 64}},  {"sm_86", {256, 4}},
    {"sm_87", {256, 4}},    {"sm_89", {256, 4}},    {"sm_90", {256, 128}}, {"sm_100", {256, 128}},
    {"sm_103", {256, 4}},   {"sm_110", {256, 4}},   {"sm_120", {256, 4}},  {"sm_121", {256, 4}},
    {"gfx900", {128, 8}},   {"gfx906", {128, 64}},  {"gfx908", {128, 64}}, {"gfx90a", {128, 128}},
    {"gfx94*", {256, 128}}, {"gfx950", {256, 128}}, {"gfx101*", {128, 8}}, {"gfx103*", {128, 8}},
    {"gfx11*", {256, 4}},   {"gfx120*", {256, 4}},
}};

/// From MI300 on, the memory clock that the driver reports is a quarter of the transfer rate.
double transfers_per_cycle(std::string_view arch) {
  return arch.starts_with("gfx94") || arch == "gfx950" ? 4 : 2;
}

/// For the GDDR of AMD's RDNA cards, the reported clock has no fixed relation to the transfer rate.
bool reports_memory_rate(std::string_view arch) { return !arch.starts_with("gfx1"); }

/// "NVIDIA H20-3e" is an H20, and "NVIDIA H200" is not.
bool is_model(std::string_view model, std::string_view name) {
  return std::ranges::count(split(model, " -"), name) > 0;
}

/// Older drivers overstate the B200's.
unsigned real_bus_bits(std::string_view model, unsigned reported) {
  return is_model(model, "B200") && reported == 8192 ? 7680 : reported;
}

/// These are sold with a small fraction of their architecture's rate.
bool has_capped_fp64(std::string_view model) {
  return is_model(model, "H800") || is_model(model, "H20");
}

}  // namespace

std::optional<UnitRates> unit_rates(std::string_view arch) {
  for (const auto& [name, rates] : architectures) {
    const bool family = name.ends_with('*');
    if (family ? arch.starts_with(name.substr(0, name.size() - 1)) : arch == name) return rates;
  }
  return std::nullopt;
}

v1::Peaks gpu_peaks(std::string_view arch, const DeviceClocks& clocks, std::string_view model) {
  v1::Peaks peaks;
  const double bandwidth = transfers_per_cycle(arch) * clocks.memory_hertz *
                           real_bus_bits(model, clocks.bus_bits) / 8 * clocks.memory_share;
  if (bandwidth > 0 && reports_memory_rate(arch)) peaks.set_memory_bytes_per_second(bandwidth);
  const double unit_cycles = clocks.core_hertz * clocks.compute_units;
  if (const auto rates = unit_rates(arch); rates && unit_cycles > 0) {
    peaks.set_fp32_flops_per_second(unit_cycles * rates->fp32);
    if (!has_capped_fp64(model)) peaks.set_fp64_flops_per_second(unit_cycles * rates->fp64);
  }
  return peaks;
}

}  // namespace preheat
