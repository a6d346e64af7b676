// The allreduce benchmark's options, validation, text and metrics.
#include <bit>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/node_result.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/summary.h"
#include "common/benchmarks/sweep.h"
#include "common/units.h"

namespace preheat {
namespace {

constexpr std::uint64_t largest_vector_bytes = 64 * gibibyte;

std::string describe_pair_fault(const v1::AllReduceSweep::Fault& fault) {
  if (fault.wrong()) return "the sums were wrong with each partner";
  return fmt::format("{} with its best partner, {:.0f}% of a good pair's bus bandwidth",
                     format_rate(fault.bus_bytes_per_second(), "B/s"),
                     100 * fault.relative_bandwidth());
}

void add_pairs(Table& table, const v1::AllReduceSweep& sweep) {
  if (sweep.measured_pairs() > 0 && sweep.faults().empty()) {
    table.add({"nodes", "none stands out in " + counted(sweep.measured_pairs(), "pair")});
  }
  for (const auto& fault : sweep.faults()) {
    table.add({fault.wrong() ? "wrong" : "slow",
               fmt::format("node {}: {}", fault.host(), describe_pair_fault(fault))});
  }
}

std::string render_points(const v1::AllReduceSweep& sweep) {
  if (sweep.points().empty()) return "";
  Table table({"SIZE", "TIME", "ALGBW", "BUSBW"});
  for (const auto& point : sweep.points()) {
    table.add({format_bytes(point.bytes()), format_seconds(point.seconds().median()),
               format_rate(point.algorithm_bytes_per_second(), "B/s"),
               point.has_bus_bytes_per_second() ? format_rate(point.bus_bytes_per_second(), "B/s")
                                                : "-"});
  }
  return "\n" + table.render(2);
}

class AllReduceDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override {
    return "Latency and bus bandwidth of an all-reduce over MPI or NCCL, at a range of sizes";
  }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& request) const override {
    return with_device_options(
        request, {library_option(request),
                  sizes_option(request, "They double. Default: 8:1G on GPUs, 8:64M on the CPU"),
                  timeout_option(request),
                  {"--no-split", "", "Do not run pairs of nodes to find a slow or wrong one",
                   [&](auto) { request.set_no_split(true); }}});
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::any; }

  [[nodiscard]] bool uses_device() const override { return true; }

  void validate(const v1::BenchRequest& request) const override {
    validate_sweep(request, request.precision() == v1::FP64 ? 8 : 4, largest_vector_bytes);
    if (request.scaling() != v1::BenchRequest::SCALING_UNSPECIFIED ||
        request.fallback() != v1::BenchRequest::FALLBACK_UNSPECIFIED) {
      fail(Fault::bad_input, "allreduce takes neither scaling nor fallback");
    }
  }

  void refuse_own_fields(const v1::BenchRequest& other) const override {
    if (other.no_split()) fail(Fault::bad_input, "only allreduce takes no_split");
    if (other.benchmark() != v1::LINKS &&
        without_sweep(other).ByteSizeLong() != other.ByteSizeLong()) {
      fail(Fault::bad_input, "only allreduce and links take sizes, library and timeout_seconds");
    }
  }

  void fill_defaults(v1::BenchRequest& request) const override {
    if (request.samples() == 0) request.set_samples(5);
    if (request.smallest_bytes() > 0) return;
    request.set_smallest_bytes(8);
    request.set_largest_bytes(request.backend() == v1::CPU ? 64 * mebibyte : gibibyte);
  }

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& request) const override {
    auto text = request.smallest_bytes() > 0 ? describe_sizes(request) : describe_size(request, {});
    if (request.library() == v1::BenchRequest::NCCL) text += ", nccl";
    return text;
  }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    Table table;
    if (result.rank_reports_size() > 0) table.add({"device", describe_devices(result)});
    add_communication(table, result);
    table.add({"answer", result.verified() ? "verified" : "WRONG: " + result.failure()});
    if (result.ranks() == 1 && result.share().nodes() <= 1) {
      table.add({"note", "one rank only copies its vector; use --ranks or -w"});
    }
    add_pairs(table, result.allreduce());
    const auto& request = result.request();
    return fmt::format("allreduce: {}, {}, {} on {}\n{}{}", describe_problem(request),
                       name_of(request.precision()), counted(result.ranks(), "rank"),
                       name_of(request.backend()), table.render(2),
                       render_points(result.allreduce()));
  }

  [[nodiscard]] std::string series_suffix(const v1::BenchRequest& request) const override {
    return request.library() == v1::BenchRequest::NCCL ? "_nccl" : "";
  }

  [[nodiscard]] std::vector<BenchFinding> findings(const v1::BenchResult& result) const override {
    std::vector<BenchFinding> found;
    for (const auto& fault : result.allreduce().faults()) {
      if (fault.wrong()) continue;
      found.push_back({"slow all-reduce", "node " + fault.host(), describe_pair_fault(fault),
                       fault.relative_bandwidth()});
    }
    return found;
  }

  [[nodiscard]] double problem_bytes(const v1::BenchRequest& request) const override {
    return static_cast<double>(request.largest_bytes());
  }

  void clear_size(v1::BenchRequest& request) const override {
    request.clear_smallest_bytes();
    request.clear_largest_bytes();
  }

  /// A node that was named stays so until pairs of nodes have run again, over the same library.
  [[nodiscard]] bool covers(const v1::BenchResult& newer,
                            const v1::BenchResult& older) const override {
    return newer.request().library() == older.request().library() &&
           (older.allreduce().faults().empty() || newer.allreduce().measured_pairs() > 0);
  }

  /// Bus bandwidth is defined so that it does not depend on the number of ranks.
  [[nodiscard]] RunRate run_rate(const v1::BenchResult& result) const override {
    return {.value = result.throughput_bytes_per_second(), .adds_up = false};
  }

  void narrow_to_node(v1::BenchResult& result, const std::string& host) const override {
    auto& sweep = *result.mutable_allreduce();
    keep_if(*sweep.mutable_faults(), [&](const auto& fault) { return fault.host() == host; });
    // A collective has one rate, which is that of every node in it.
    if (!sweep.points().empty() && sweep.points().rbegin()->has_bus_bytes_per_second()) {
      result.set_throughput_bytes_per_second(sweep.points().rbegin()->bus_bytes_per_second());
    }
  }

  void export_series(const v1::BenchResult& result, const GaugeLabels& labels,
                     const AddGauge& gauge) const override {
    std::uint64_t previous = 0;
    for (const auto& point : result.allreduce().points()) {
      // Only rising powers of two, so that the label has few values and none twice.
      const auto bytes = point.bytes();
      if (!std::has_single_bit(bytes) || bytes <= previous || bytes > largest_vector_bytes)
        continue;
      previous = bytes;
      const auto sized = with_label(labels, "bytes", std::to_string(bytes));
      gauge("preheat_bench_allreduce_seconds", "The median time of one all-reduce of this size.",
            point.seconds().median(), sized);
      if (!point.has_bus_bytes_per_second()) continue;
      gauge("preheat_bench_allreduce_bus_bytes_per_second",
            "The bus bandwidth of an all-reduce of this size.", point.bus_bytes_per_second(),
            sized);
    }
  }
};

}  // namespace

const BenchmarkDefinition& allreduce_definition() {
  static const AllReduceDefinition definition;
  return definition;
}

}  // namespace preheat
