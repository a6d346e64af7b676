#include "kernels/check/tensor_cores.h"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "common/text.h"

namespace preheat::kernels::check {
namespace {

using probes::Format;

constexpr Seconds tensor_sample{0.0005};
constexpr Seconds tensor_load_step{0.04};

/// "SM 7", or "SMs 7, 8, 9, 10 and 2 more".
std::string name_units(std::string_view kind, const std::vector<std::uint32_t>& units) {
  constexpr std::size_t max_named = 4;
  std::vector<std::string> named;
  for (const auto unit : units) {
    if (named.size() < max_named) named.push_back(std::to_string(unit));
  }
  const auto more = units.size() - named.size();
  return fmt::format("{}{} {}{}", kind, units.size() == 1 ? "" : "s", join(named, ", "),
                     more == 0 ? "" : fmt::format(" and {} more", more));
}

void verify_blocks(std::span<const probes::BlockResult> results, Format format,
                   std::optional<std::uint64_t> exact, std::string_view unit_kind) {
  const auto commonest = probes::commonest_digest(results);
  const auto wrong = probes::units_that_differ(results, exact.value_or(commonest));
  if (wrong.empty()) return;
  // Separate units do not fail alike, so this is no WrongAnswer: it may be a fault of our kernel.
  if (probes::units_that_differ(results, commonest).empty()) {
    throw std::runtime_error(fmt::format("every {} gave the same unexpected matrix product in {}",
                                         unit_kind, probes::name_of_format(format)));
  }
  throw WrongAnswer(
      fmt::format("on {}, the tensor cores' matrix product in {} differs from {}",
                  name_units(unit_kind, wrong), probes::name_of_format(format),
                  exact ? "the exact one" : fmt::format("the other {}s'", unit_kind)));
}

}  // namespace

double TensorCores::run(Format format, const probes::TensorProblem& problem, Seconds duration) {
  auto& state = formats_[format];
  const int rounds = static_cast<int>(std::clamp(duration / state.round_time, 1.0, 1e6));
  kernels_->set_operands(problem.operands);
  device_.start_timer();
  kernels_->start_rounds(format, rounds);
  const auto time = std::max(device_.stop_timer(), Seconds(1e-9));
  const auto results = kernels_->take_results();

  const auto exact = problem.digest ? std::optional(*problem.digest * rounds) : std::nullopt;
  verify_blocks(results, format, exact, kernels_->unit_name());
  for (const auto& result : results) state.units.insert(result.unit);
  // A single round mostly times its launch.
  if (duration > Seconds::zero()) state.round_time = time / rounds;
  return probes::operations_per_round(format) * rounds * static_cast<double>(results.size()) /
         time.count();
}

std::vector<double> TensorCores::measure(Format format, int samples) {
  if (!supports(format)) return {};
  const auto exact = probes::exact_problem(format, 0);
  std::vector<double> rates;
  // The first three find the number of rounds that a sample takes.
  for (int sample = -3; sample < samples; ++sample) {
    const double rate = run(format, exact, tensor_sample);
    if (sample >= 0) rates.push_back(rate);
  }
  for (int seed = 0; seed < samples; ++seed) run(format, probes::rounded_problem(format, seed));
  return rates;
}

double TensorCores::run_load_step() {
  const int step = ++load_steps_;
  if (const auto tested = static_cast<Format>(step % probes::format_count); supports(tested)) {
    run(tested, probes::exact_problem(tested, step));
    run(tested, probes::rounded_problem(tested, step));
  }
  const auto format = supports(Format::bf16) ? Format::bf16 : Format::fp16;
  return run(format, probes::rounded_problem(format, step), tensor_load_step);
}

std::uint32_t TensorCores::verified_units() const {
  const auto size_of = [](const auto& entry) { return entry.second.units.size(); };
  const auto fewest = std::ranges::min_element(formats_, {}, size_of);
  return fewest == formats_.end() ? 0 : static_cast<std::uint32_t>(size_of(*fewest));
}

}  // namespace preheat::kernels::check
