#include "common/benchmarks/definition.h"

#include "common/benchmarks/summary.h"
#include "common/error.h"

namespace preheat {
namespace {

class UnknownDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override { return ""; }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& /*request*/) const override {
    return {};
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::any; }

  [[nodiscard]] bool uses_device() const override { return true; }

  void validate(const v1::BenchRequest& request) const override {
    if (request.benchmark() == v1::BENCHMARK_UNSPECIFIED) {
      fail(Fault::bad_input, "benchmark: choose one, such as REDUCE or STENCIL");
    }
    fail(Fault::bad_input, "benchmark: unknown value");
  }

  void refuse_own_fields(const v1::BenchRequest& /*other*/) const override {}

  void fill_defaults(v1::BenchRequest& /*request*/) const override {}

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& /*request*/) const override {
    return "unknown problem";
  }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    return summarize_device_run(result);
  }
};

}  // namespace

GaugeLabels with_label(GaugeLabels labels, const std::string& name, const std::string& value) {
  labels[name] = value;
  return labels;
}

const BenchmarkDefinition& definition_of(v1::Benchmark benchmark) {
#define PREHEAT_FIND(value, name) \
  if (benchmark == v1::value) return name##_definition();
  PREHEAT_BENCHMARKS(PREHEAT_FIND)
#undef PREHEAT_FIND
  static const UnknownDefinition unknown;
  return unknown;
}

}  // namespace preheat
