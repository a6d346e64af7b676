#include "daemon/health/expectation.h"

#include <algorithm>
#include <vector>

#include "common/text.h"

namespace preheat::daemon::health {
namespace {

using v1::Figure;

constexpr int remembered_passes = 5;

/// An undivided NVIDIA GPU with HBM, from Volta on.
bool is_steady(const Device& device, const References& references) {
  const std::string_view arch = device.gpu.arch();
  return !device.is_partition() && arch.starts_with("sm_") &&
         parse_number<int>(arch.substr(3)).value_or(0) >= 70 &&
         references.condition.memory_bus_bits() >= 2048;
}

/// Scales the floor from the peak, for healthy GPUs that stay far below theirs.
double peak_floor_scale(const Device& device, const checks::QuantitySpec& spec, double value,
                        double peak) {
  // A rate this low is the cap of a model that we do not know. A fault would slow fp32 too.
  if (spec.quantity == Figure::FP64_ARITHMETIC && value < peak / 10) return 0;
  // Simple kernels reach 47% to 58% of the bandwidth that this GPU shares with its CPU.
  const bool is_mi300a = device.gpu.model().find("MI300A") != std::string::npos;
  return is_mi300a && &spec.peak == &checks::memory_peak ? 0.7 : 1;
}

/// Release 0.1.0 stored no version, and its probes are version 1.
std::uint32_t probe_version_of(const v1::Baseline& baseline) {
  return std::max(baseline.probe_version(), 1U);
}

double upper_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

Assessment assess(const Device& device, const checks::QuantitySpec& spec, double value,
                  const References& references, const CheckConfig& config) {
  const auto quantity = spec.quantity;
  Assessment assessment{.scope = spec.scope};
  auto& figure = assessment.figure;
  figure.set_quantity(quantity);
  figure.set_value(value);
  const auto require = [&](Figure::Basis basis, double reference, double fraction) {
    const double floor = reference * fraction;
    if (basis != Figure::PEAK && value < floor) assessment.is_corroborated = true;
    if (floor <= figure.floor()) return;
    figure.set_floor(floor);
    figure.set_basis(basis);
    figure.set_reference(reference);
  };

  auto margin = is_steady(device, references) ? spec.steady : spec.other;
  if (device.is_partition()) margin.tolerance_factor = std::max(margin.tolerance_factor, 2.0);
  if (device.is_cpu()) margin.tolerance_factor = 4;
  const double fraction_of_normal = 1 - margin.tolerance_factor * config.tolerance;
  const auto siblings = references.siblings.find(quantity);
  const bool has_siblings = siblings != references.siblings.end();

  const auto site_floor = config.min_rate(spec.config_key);
  if (site_floor && !device.is_cpu() && !device.is_partition()) {
    require(Figure::SITE, *site_floor, 1);
  } else {
    const double peak = spec.peak({device.gpu, references.condition});
    const double scale = peak_floor_scale(device, spec, value, peak);
    require(Figure::PEAK, peak, scale * margin.fraction_of_peak);
    // When its siblings are just as far from the peak, it is likelier that the peak is wrong.
    if (!has_siblings && value < peak * scale * spec.other.fraction_of_peak) {
      assessment.is_corroborated = true;
    }
  }
  if (has_siblings) require(Figure::SIBLINGS, siblings->second, fraction_of_normal);
  if (const auto own = references.baseline.find(quantity); own != references.baseline.end()) {
    require(Figure::HISTORY, own->second, fraction_of_normal);
  }
  assessment.is_slow = value < figure.floor();
  return assessment;
}

Rates typical_rates(std::span<const Rates> siblings) {
  std::map<checks::Quantity, std::vector<double>> values;
  for (const auto& rates : siblings) {
    for (const auto& [quantity, value] : rates) values[quantity].push_back(value);
  }
  Rates typical;
  for (auto& [quantity, all] : values) typical[quantity] = upper_median(std::move(all));
  return typical;
}

Rates comparable_baselines(const v1::DeviceRecord& record) {
  Rates rates;
  for (const auto& [quantity, baseline] : record.baselines()) {
    const auto* spec = checks::find_quantity(quantity);
    if (spec != nullptr && probe_version_of(baseline) == spec->probe_version) {
      rates[spec->quantity] = baseline.value();
    }
  }
  return rates;
}

void update_baseline(v1::Baseline& baseline, double value, std::uint32_t probe_version) {
  if (probe_version_of(baseline) != probe_version) baseline.Clear();
  baseline.set_probe_version(probe_version);
  auto& recent = *baseline.mutable_recent();
  const bool is_settled = recent.size() >= remembered_passes;
  if (is_settled) recent.erase(recent.begin());
  recent.Add(value);
  const double median = upper_median({recent.begin(), recent.end()});
  baseline.set_value(is_settled ? std::max(baseline.value(), median) : median);
}

}  // namespace preheat::daemon::health
