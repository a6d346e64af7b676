#include "client/report/results.h"

#include <map>
#include <set>
#include <tuple>

#include <fmt/core.h>

#include "common/benchmarks/comparison.h"
#include "common/benchmarks/summary.h"
#include "common/messages.h"

namespace preheat::client {
namespace {

std::string describe_without_size(v1::BenchRequest request) {
  const std::string sizes = request.scaling() == v1::BenchRequest::WEAK ? "sizes a rank" : "sizes";
  request.clear_scaling();
  definition_of(request).clear_size(request);
  const auto text = describe_problem(request);
  const auto no_size = describe_size(request, {});
  return "all " + sizes + (text.starts_with(no_size) ? text.substr(no_size.size()) : ", " + text);
}

}  // namespace

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::string describe_hardware(const v1::BenchResult& result) {
  std::set<std::string> models;
  for (const auto& rank : result.rank_reports()) {
    if (!rank.device().empty()) models.insert(rank.device());
  }
  auto text = models.empty() ? name_of(result.request().backend())
                             : join(std::vector(models.begin(), models.end()), " and ");
  const auto threads = result.request().threads();
  return threads == 0 ? text : fmt::format("{}, {} a rank", text, counted(threads, "thread"));
}

Kind kind_on_any_nodes(const v1::BenchResult& result) {
  const auto& request = result.request();
  const auto& definition = definition_of(request);
  Kind kind{.name = series_of(result), .setting = describe_problem(request)};
  std::ranges::replace(kind.name, '_', ' ');
  if (!definition.uses_device()) return kind;
  kind.setting +=
      fmt::format(", {}, {}", name_of(request.precision()), counted(result.ranks(), "rank"));
  kind.hardware = describe_hardware(result);
  return kind;
}

Kind kind_of(const v1::BenchResult& result) {
  const auto& request = result.request();
  const auto& definition = definition_of(request);
  const auto ranks = counted(result.ranks(), "rank");
  const auto nodes = counted(result.share().nodes(), "node");
  auto rest = definition.describe_tuning(result);
  if (definition.uses_device()) {
    rest += fmt::format(", {}, {}", name_of(request.precision()), ranks);
    if (spans_nodes(result)) rest += " on each of " + nodes;
  } else {
    rest += ", among " + (spans_nodes(result) ? nodes : ranks + " of one node");
  }
  auto kind = kind_on_any_nodes(result);
  kind.setting = describe_problem(request) + rest;
  kind.bytes = definition.problem_bytes(request);
  kind.other_settings = describe_without_size(request) + rest;
  return kind;
}

std::string describe_kind(const Kind& kind) {
  return fmt::format("{}: {}{}{}", kind.name, kind.setting, kind.hardware.empty() ? "" : "; ",
                     kind.hardware);
}

std::vector<const v1::BenchResult*> current_results(const v1::Report::Node& node) {
  std::map<std::tuple<v1::Benchmark, v1::Backend, bool>, std::vector<const v1::BenchResult*>> later;
  std::vector<const v1::BenchResult*> current;
  for (const auto& result : node.results()) {
    const auto& request = result.request();
    auto& runs = later[{request.benchmark(), request.backend(), spans_nodes(result)}];
    if (std::ranges::none_of(runs, [&](const auto* run) { return supersedes(*run, result); })) {
      current.push_back(&result);
    }
    runs.push_back(&result);
  }
  return current;
}

std::vector<const v1::BenchResult*> fullest_results(const v1::Report::Node& node) {
  auto results = current_results(node);
  std::ranges::reverse(results);
  return results;
}

const v1::Gpu* find_gpu(const v1::NodeStatus& node, const std::string& uuid) {
  const auto found = std::ranges::find(node.gpus(), uuid, &v1::Gpu::uuid);
  return uuid.empty() || found == node.gpus().end() ? nullptr : &*found;
}

std::string day_of(const google::protobuf::Timestamp& moment) {
  const auto text = format_time(moment);
  return text.substr(0, text.find(' '));
}

void add_to(v1::ToolCache& total, const v1::ToolCache& part) {
  total.set_tool(part.tool());
  total.set_bytes(total.bytes() + part.bytes());
  if (part.has_entries()) total.set_entries(total.entries() + part.entries());
  if (part.has_hits()) total.set_hits(total.hits() + part.hits());
  if (part.has_misses()) total.set_misses(total.misses() + part.misses());
}

}  // namespace preheat::client
