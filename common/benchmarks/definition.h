/// All that the client, the daemon and the report know about a benchmark.
///
/// To add one, give it a value in v1::Benchmark and a line in list.h, define NAME_definition() in
/// common/benchmarks/NAME.cpp, and define run_benchmark() in kernels/NAME.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/benchmarks/list.h"
#include "common/command_line.h"
#include "preheat/v1/bench.pb.h"

namespace preheat {

enum class RankCount {
  one,  ///< It runs without MPI, on one node.
  any,
  two_or_more,
};

/// Something slow that a verified run found.
struct BenchFinding {
  std::string label;    ///< "slow link".
  std::string subject;  ///< "link gpu02 - gpu05".
  std::string detail;
  /// Its rate over the typical one.
  double relative_rate = 0;
};

/// What all ranks of a run achieved together.
struct RunRate {
  /// 0 when the result has none.
  double value = 0;
  const char* unit = "B/s";
  /// Whether twice the nodes would ideally double it. A network's bandwidth would stay the same.
  bool adds_up = true;
};

using GaugeLabels = std::map<std::string, std::string>;
using AddGauge = std::function<void(const std::string& name, const char* help, double value,
                                    const GaugeLabels& labels)>;

[[nodiscard]] GaugeLabels with_label(GaugeLabels labels, const std::string& name,
                                     const std::string& value);

class BenchmarkDefinition {
 public:
  virtual ~BenchmarkDefinition() = default;

  /// One line for --help.
  [[nodiscard]] virtual std::string help() const = 0;
  /// They write to `request`, which must outlive the parsing.
  [[nodiscard]] virtual std::vector<Command::Option> options(v1::BenchRequest& request) const = 0;
  [[nodiscard]] virtual RankCount ranks() const = 0;
  /// Whether it computes on a GPU or CPU. If not, its job asks for no GPU, it has no precision, and
  /// its results are compared regardless of hardware.
  [[nodiscard]] virtual bool uses_device() const = 0;

  /// Throws Fault::bad_input unless its own request makes sense.
  virtual void validate(const v1::BenchRequest& request) const = 0;
  /// Throws Fault::bad_input if another benchmark's request sets a field that only this one takes.
  virtual void refuse_own_fields(const v1::BenchRequest& other) const = 0;
  /// The request's back end has been chosen. No default may depend on the number of ranks, or the
  /// checksum would too.
  virtual void fill_defaults(v1::BenchRequest& request) const = 0;

  /// A phrase for a table's cell, such as "16384x16384, 100 steps", from the fields that are set.
  [[nodiscard]] virtual std::string describe_problem(const v1::BenchRequest& request) const = 0;
  /// Several lines for people, each ending in a newline.
  [[nodiscard]] virtual std::string summarize(const v1::BenchResult& result) const = 0;

  // The rest is optional.

  /// Whether a job for this request asks Slurm for the nodes' GPUs, and has a rank for each.
  [[nodiscard]] virtual bool wants_gpus(const v1::BenchRequest& request) const {
    return uses_device() && request.backend() != v1::CPU;
  }
  /// What makes the request's rates incomparable with a plain run's, such as "_fused". It labels
  /// metrics, so it must have few values.
  [[nodiscard]] virtual std::string series_suffix(const v1::BenchRequest& /*request*/) const {
    return "";
  }
  /// The same for what the run chose by itself, such as ", 8 a pass". Only the report uses it.
  [[nodiscard]] virtual std::string describe_tuning(const v1::BenchResult& /*result*/) const {
    return "";
  }
  /// Whether the report lists the nodes that have no rate from it, in the comparison of rates.
  [[nodiscard]] virtual bool is_expected_on_every_node() const { return false; }
  /// FLOP for each byte moved, which places the result on the report's roofline.
  [[nodiscard]] virtual std::optional<double> intensity(const v1::BenchResult& /*result*/) const {
    return std::nullopt;
  }
  /// The report shows them, and they make `preheat bench -w` exit with 1.
  [[nodiscard]] virtual std::vector<BenchFinding> findings(
      const v1::BenchResult& /*result*/) const {
    return {};
  }

  /// The size that a sweep varies, in bytes. 0 for a benchmark that has none.
  [[nodiscard]] virtual double problem_bytes(const v1::BenchRequest& /*request*/) const {
    return 0;
  }
  /// Clears the fields that give that size.
  virtual void clear_size(v1::BenchRequest& /*request*/) const {}
  /// Whether the ranks divide that size, unless the scaling is weak.
  [[nodiscard]] virtual bool divides_problem() const { return false; }
  /// Whether it writes nothing to memory, and so can move bytes faster than a copy.
  [[nodiscard]] virtual bool only_reads() const { return false; }
  /// Whether a node's newer result, of a sufficient size, tested all that the older one did.
  [[nodiscard]] virtual bool covers(const v1::BenchResult& /*newer*/,
                                    const v1::BenchResult& /*older*/) const {
    return true;
  }
  /// The rate whose scaling is measured.
  [[nodiscard]] virtual RunRate run_rate(const v1::BenchResult& result) const {
    return {result.throughput_bytes_per_second()};
  }

  /// Reduces its own fields of a run's result to what `host` records. The daemon takes 64 KiB.
  virtual void narrow_to_node(v1::BenchResult& /*result*/, const std::string& /*host*/) const {}

  /// Its own metrics from the latest result of a series, if that is verified. A user may have sent
  /// it, and then none of its text may become a label.
  virtual void export_series(const v1::BenchResult& /*result*/, const GaugeLabels& /*labels*/,
                             const AddGauge& /*gauge*/) const {}
  /// Its own metrics from the operators' latest result on a back end, verified or not.
  virtual void export_backend(const v1::BenchResult& /*result*/, const GaugeLabels& /*labels*/,
                              const AddGauge& /*gauge*/) const {}
};

#define PREHEAT_DECLARE(value, name) [[nodiscard]] const BenchmarkDefinition& name##_definition();
PREHEAT_BENCHMARKS(PREHEAT_DECLARE)
#undef PREHEAT_DECLARE

/// A benchmark that this version does not know, as in a newer daemon's history, gets a definition
/// that shows the common fields of a result and accepts no request.
[[nodiscard]] const BenchmarkDefinition& definition_of(v1::Benchmark benchmark);

[[nodiscard]] inline const BenchmarkDefinition& definition_of(const v1::BenchRequest& request) {
  return definition_of(request.benchmark());
}

}  // namespace preheat
