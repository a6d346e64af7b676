// The stencil benchmark's options, validation, text and metrics.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/benchmarks/summary.h"
#include "common/units.h"

namespace preheat {
namespace {

bool is_fused(const v1::BenchRequest& request) {
  return request.fused_sweeps() > 1 || request.tune_fusion();
}

void set_size(v1::BenchRequest& request, std::string_view text) {
  const auto typed = lower_case(text);
  const auto extents = split(typed, "x");
  if (extents.size() < 2 || extents.size() > 3 ||
      std::ranges::count(typed, 'x') + 1 != std::ssize(extents)) {
    fail(Fault::bad_input, "\"{}\" is not a grid; write it like 1021x509 or 1021x509x67", text);
  }
  for (const auto extent : extents) request.add_size(parse_positive<std::uint64_t>(extent));
}

void set_fusion(v1::BenchRequest& request, std::string_view text) {
  if (lower_case(trim(text)) == "auto") return request.set_tune_fusion(true);
  request.set_fused_sweeps(parse_positive(text));
}

std::string describe_variant(const v1::BenchResult& result) {
  if (result.ranks() == 1) return result.variant();
  return fmt::format("{}, on {} ranks", result.variant(), fmt::join(result.rank_grid(), "x"));
}

class StencilDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override {
    return "Jacobi sweeps over a grid, with halo exchange between the ranks";
  }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& request) const override {
    using Request = v1::BenchRequest;
    return with_workload_options(
        request, {{"--size", "WxH[xD]", "The grid's cells, such as 16384x16384 or 768x768x768",
                   [&](auto text) { set_size(request, text); }},
                  {"--steps", "N", "Sweeps in each sample",
                   [&](auto text) { request.set_steps(parse_positive(text)); }},
                  {"--fuse", "N|auto",
                   "Sweeps in one pass: 1 (the default), 2 or 4; in 2-D also 8, 12 or 20",
                   [&](auto text) { set_fusion(request, text); }},
                  {"--norm", "", "Compute the residual norm within the sweep",
                   [&](auto) { request.set_norm(true); }},
                  enum_option<Request::Launch>("--launch", "Default: whichever is faster",
                                               {Request::STREAM, Request::GRAPH},
                                               [&](auto value) { request.set_launch(value); }),
                  {"--pinned-halos", "",
                   "Exchange halos through pinned host memory, even with a GPU-aware MPI",
                   [&](auto) { request.set_pinned_halos(true); }}});
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::any; }

  [[nodiscard]] bool uses_device() const override { return true; }

  void validate(const v1::BenchRequest& request) const override {
    if (request.size_size() == 1 || request.size_size() > 3) {
      fail(Fault::bad_input, "size: a grid has 2 or 3 axes, not {}", request.size_size());
    }
    for (const auto extent : request.size()) {
      if (extent == 0) fail(Fault::bad_input, "size: a grid has at least one cell along each axis");
    }
  }

  void refuse_own_fields(const v1::BenchRequest& other) const override {
    if (other.size_size() > 0 || other.steps() > 0 || other.norm() || is_fused(other) ||
        other.launch() != v1::BenchRequest::LAUNCH_UNSPECIFIED) {
      fail(Fault::bad_input, "only stencil takes size, steps, norm, fusion and launch");
    }
  }

  void fill_defaults(v1::BenchRequest& request) const override {
    // Far larger than the device's caches.
    const bool is_cpu = request.backend() == v1::CPU;
    if (request.size().empty()) {
      for (int axis = 0; axis < 2; ++axis) request.add_size(is_cpu ? 8192 : 16384);
    }
    if (request.steps() == 0) request.set_steps(is_cpu ? 10 : 100);
    if (request.samples() == 0) request.set_samples(is_cpu ? 5 : 10);
  }

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& request) const override {
    std::vector<std::string> size;
    if (!request.size().empty()) size.push_back(fmt::format("{}", fmt::join(request.size(), "x")));
    if (request.steps() > 0) size.push_back(counted(request.steps(), "step"));
    auto text = describe_size(request, size);
    if (is_fused(request)) text += ", fused";
    if (request.norm()) text += ", with norm";
    return text;
  }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    const bool ran_fused = result.fused_sweeps() > 1;
    SummaryDetails details{.throughput_note = ran_fused ? " in fused passes" : ""};
    if (result.has_value()) details.value = fmt::format("residual norm {:.4g}", result.value());
    if (!result.variant().empty()) details.variant = describe_variant(result);
    if (result.has_cell_updates_per_second()) {
      details.rate_row = {"updates", format_rate(result.cell_updates_per_second(), "cell/s") +
                                         (ran_fused ? ", fused" : "")};
    }
    return summarize_device_run(result, details);
  }

  [[nodiscard]] std::string series_suffix(const v1::BenchRequest& request) const override {
    return std::string(request.size_size() == 3 ? "_3d" : "") + (is_fused(request) ? "_fused" : "");
  }

  [[nodiscard]] std::string describe_tuning(const v1::BenchResult& result) const override {
    return result.fused_sweeps() > 1 ? fmt::format(", {} a pass", result.fused_sweeps()) : "";
  }

  [[nodiscard]] bool is_expected_on_every_node() const override { return true; }

  [[nodiscard]] std::optional<double> intensity(const v1::BenchResult& result) const override {
    const auto& request = result.request();
    // The mean of n neighbours takes n - 1 additions and a multiplication.
    const double flops_per_update = 2.0 * request.size_size();
    const auto fused = std::max(result.fused_sweeps(), 1U);
    double updates_per_byte = fused / (2 * value_bytes(request));
    if (fused > 1 && (request.norm() || request.steps() % fused != 0)) {
      // Some passes were shallower. A node's result does not say how many.
      updates_per_byte = result.cell_updates_per_second() / result.throughput_bytes_per_second();
    }
    return flops_per_update * updates_per_byte;
  }

  [[nodiscard]] double problem_bytes(const v1::BenchRequest& request) const override {
    double bytes = request.size().empty() ? 0 : value_bytes(request);
    for (const auto extent : request.size()) bytes *= static_cast<double>(extent);
    return bytes;
  }

  void clear_size(v1::BenchRequest& request) const override { request.clear_size(); }

  [[nodiscard]] bool divides_problem() const override { return true; }

  /// Not the bytes, since runs on different numbers of nodes may fuse different numbers of sweeps.
  [[nodiscard]] RunRate run_rate(const v1::BenchResult& result) const override {
    return {result.cell_updates_per_second(), "cell/s"};
  }

  void export_series(const v1::BenchResult& result, const GaugeLabels& labels,
                     const AddGauge& gauge) const override {
    if (result.has_cell_updates_per_second()) {
      gauge("preheat_bench_cell_updates_per_second",
            "The last stencil's cells times its steps, over its median time.",
            result.cell_updates_per_second(), labels);
    }
  }
};

}  // namespace

const BenchmarkDefinition& stencil_definition() {
  static const StencilDefinition definition;
  return definition;
}

}  // namespace preheat
