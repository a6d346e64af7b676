// The reduce benchmark's options, validation and text.
#include <fmt/format.h>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/options.h"
#include "common/benchmarks/request.h"
#include "common/benchmarks/summary.h"
#include "common/units.h"

namespace preheat {
namespace {

class ReduceDefinition final : public BenchmarkDefinition {
 public:
  [[nodiscard]] std::string help() const override {
    return "Sum, minimum, maximum or dot product of an array that is divided between the ranks";
  }

  [[nodiscard]] std::vector<Command::Option> options(v1::BenchRequest& request) const override {
    using Request = v1::BenchRequest;
    return with_workload_options(
        request,
        {{"--elements", "N", "The array's length, such as 1000000, 1e6 or 2^28",
          [&](auto text) { request.set_elements(parse_positive<std::uint64_t>(text)); }},
         enum_option<Request::Operation>("--op", "Default: sum",
                                         {Request::SUM, Request::MIN, Request::MAX, Request::DOT},
                                         [&](auto value) { request.set_operation(value); }),
         {"--reproducible", "", "Sum values of mixed signs and sizes exactly, and round once",
          [&](auto) { request.set_reproducible(true); }}});
  }

  [[nodiscard]] RankCount ranks() const override { return RankCount::any; }

  [[nodiscard]] bool uses_device() const override { return true; }

  void validate(const v1::BenchRequest& request) const override {
    if (request.reproducible() && request.operation() > v1::BenchRequest::SUM) {
      fail(Fault::bad_input, "reproducible: it applies to the sum only");
    }
  }

  void refuse_own_fields(const v1::BenchRequest& other) const override {
    if (other.elements() > 0 || other.reproducible() ||
        other.operation() != v1::BenchRequest::OPERATION_UNSPECIFIED) {
      fail(Fault::bad_input, "only reduce takes elements, operation and reproducible");
    }
  }

  void fill_defaults(v1::BenchRequest& request) const override {
    // Far larger than the device's caches.
    const bool is_cpu = request.backend() == v1::CPU;
    if (request.elements() == 0) request.set_elements(is_cpu ? 1 << 27 : 1 << 28);
    if (request.samples() == 0) request.set_samples(is_cpu ? 20 : 100);
  }

  [[nodiscard]] std::string describe_problem(const v1::BenchRequest& request) const override {
    std::vector<std::string> size;
    if (request.elements() > 0) size.push_back(counted(request.elements(), "element"));
    auto text = describe_size(request, size);
    if (request.operation() > v1::BenchRequest::SUM) text += ", " + name_of(request.operation());
    if (request.reproducible()) text += ", reproducible";
    return text;
  }

  [[nodiscard]] std::string summarize(const v1::BenchResult& result) const override {
    return summarize_device_run(
        result, {.value = result.has_value() ? fmt::format("{}", result.value()) : ""});
  }

  [[nodiscard]] std::string series_suffix(const v1::BenchRequest& request) const override {
    std::string suffix;
    if (request.operation() > v1::BenchRequest::SUM) suffix += '_' + name_of(request.operation());
    if (request.reproducible()) suffix += "_reproducible";
    return suffix;
  }

  [[nodiscard]] bool is_expected_on_every_node() const override { return true; }

  [[nodiscard]] std::optional<double> intensity(const v1::BenchResult& result) const override {
    // One operation for each value read. A dot product reads two values for its two operations.
    return 1 / value_bytes(result.request());
  }

  [[nodiscard]] double problem_bytes(const v1::BenchRequest& request) const override {
    return static_cast<double>(request.elements()) * value_bytes(request);
  }

  void clear_size(v1::BenchRequest& request) const override { request.clear_elements(); }

  [[nodiscard]] bool divides_problem() const override { return true; }

  [[nodiscard]] bool only_reads() const override { return true; }
};

}  // namespace

const BenchmarkDefinition& reduce_definition() {
  static const ReduceDefinition definition;
  return definition;
}

}  // namespace preheat
