#include "daemon/health/expectation.h"

#include <algorithm>
#include <cmath>

#include "common/text.h"

namespace preheat::daemon {
namespace {

using v1::Figure;

constexpr int remembered_passes = 5;

struct Margin {
  double least_of_peak;
  /// Multiplies the configured tolerance.
  double slack;
};

/// For steady GPUs, and for all others: GDDR gives up a share to ECC, small cards boost as their
/// power allows, and the parts of a GPU feel each other.
struct Margins {
  Margin steady;
  Margin other;
};

Margins margins_of(Quantity quantity) {
  switch (quantity) {
    // An H100 reads 92% of its peak and an H200 95%, so either fails when 15% slower.
    case Figure::MEMORY_BANDWIDTH: return {{0.82, 1}, {0.55, 1}};
    case Figure::FP32_ARITHMETIC:
    case Figure::FP64_ARITHMETIC: return {{0.60, 1}, {0.30, 2}};
    case Figure::SUSTAINED_BANDWIDTH: return {{0.65, 1.5}, {0.45, 2}};
    case Figure::SUSTAINED_ARITHMETIC: return {{0.45, 2}, {0.20, 3}};
    // Just above what a link with half of its lanes can reach.
    default: return {{0.45, 4}, {0.45, 4}};
  }
}

/// A whole NVIDIA GPU with stacked memory, from Volta on.
bool is_steady(const Subject& subject, const Yardsticks& yardsticks) {
  const std::string_view arch = subject.gpu.arch();
  return !subject.is_part() && arch.starts_with("sm_") &&
         parse_number<int>(arch.substr(3)).value_or(0) >= 70 && yardsticks.condition &&
         yardsticks.condition->memory_bus_bits() >= 2048;
}

/// Generation 3 has 8 GT/s a lane, 128 bits in 130. The first two have 2.5 and 5, 8 bits in 10.
double link_peak(const internal::GpuCondition& condition) {
  const int generation = static_cast<int>(condition.link_generation());
  if (generation == 0) return 0;
  const double lane =
      generation < 3 ? 250e6 * generation : std::ldexp(1e9 * 128 / 130, generation - 3);
  return lane * condition.most_link_lanes();
}

/// 0 when it is not known.
double peak_of(Quantity quantity, const Subject& subject, const Yardsticks& yardsticks) {
  const auto& peaks = subject.gpu.peaks();
  switch (quantity) {
    case Figure::MEMORY_BANDWIDTH:
    case Figure::SUSTAINED_BANDWIDTH: return peaks.memory_bytes_per_second();
    case Figure::FP32_ARITHMETIC:
    case Figure::SUSTAINED_ARITHMETIC: return peaks.fp32_flops_per_second();
    case Figure::FP64_ARITHMETIC: return peaks.fp64_flops_per_second();
    default:
      // A part has only some of the copy engines.
      return yardsticks.condition && !subject.is_part() ? link_peak(*yardsticks.condition) : 0;
  }
}

std::optional<double> site_floor(Quantity quantity, const Subject& subject,
                                 const CheckConfig& config) {
  if (subject.is_cpu() || subject.is_part()) return std::nullopt;
  switch (quantity) {
    case Figure::MEMORY_BANDWIDTH:
    case Figure::SUSTAINED_BANDWIDTH: return config.min_memory_bandwidth;
    case Figure::FP32_ARITHMETIC:
    case Figure::SUSTAINED_ARITHMETIC: return config.min_fp32;
    case Figure::FP64_ARITHMETIC: return config.min_fp64;
    default: return config.min_host_link;
  }
}

double upper_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

Assessment assess(const Subject& subject, Quantity quantity, double value,
                  const Yardsticks& yardsticks, const CheckConfig& config) {
  Assessment assessment;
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

  const auto margins = margins_of(quantity);
  auto margin = is_steady(subject, yardsticks) ? margins.steady : margins.other;
  if (subject.is_part()) margin.slack = std::max(margin.slack, 2.0);
  if (subject.is_cpu()) margin.slack = 4;
  const double least_of_normal = 1 - margin.slack * config.tolerance;
  const auto siblings = yardsticks.siblings.find(quantity);
  const bool has_siblings = siblings != yardsticks.siblings.end();

  if (const auto floor = site_floor(quantity, subject, config)) {
    require(Figure::SITE, *floor, 1);
  } else {
    const double peak = peak_of(quantity, subject, yardsticks);
    require(Figure::PEAK, peak, margin.least_of_peak);
    // When its siblings are just as far from the peak, it is likelier that the peak is wrong.
    if (!has_siblings && value < peak * margins.other.least_of_peak) {
      assessment.is_corroborated = true;
    }
  }
  if (has_siblings) require(Figure::SIBLINGS, siblings->second, least_of_normal);
  if (const auto own = yardsticks.baseline.find(quantity); own != yardsticks.baseline.end()) {
    require(Figure::HISTORY, own->second, least_of_normal);
  }
  assessment.is_slow = value < figure.floor();
  return assessment;
}

Rates typical_rates(std::span<const Rates> siblings) {
  std::map<Quantity, std::vector<double>> values;
  for (const auto& rates : siblings) {
    for (const auto& [quantity, value] : rates) values[quantity].push_back(value);
  }
  Rates typical;
  for (auto& [quantity, all] : values) typical[quantity] = upper_median(std::move(all));
  return typical;
}

void learn(v1::Baseline& baseline, double value) {
  auto& recent = *baseline.mutable_recent();
  const bool is_settled = recent.size() >= remembered_passes;
  if (is_settled) recent.erase(recent.begin());
  recent.Add(value);
  const double median = upper_median({recent.begin(), recent.end()});
  baseline.set_value(is_settled ? std::max(baseline.value(), median) : median);
}

}  // namespace preheat::daemon
