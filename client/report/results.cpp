#include "client/report/results.h"

#include <set>
#include <tuple>

#include <fmt/core.h>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/summary.h"
#include "common/messages.h"

namespace preheat::client {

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

Kind kind_of(const v1::BenchResult& result) {
  const auto& request = result.request();
  const auto& definition = definition_of(request);
  Kind kind{.name = series_of(result), .setting = describe_problem(request)};
  std::ranges::replace(kind.name, '_', ' ');
  if (!definition.uses_device()) {
    kind.setting += spans_nodes(result)
                        ? fmt::format(", among {} nodes", result.share().nodes())
                        : fmt::format(", among {} of one node", counted(result.ranks(), "rank"));
    return kind;
  }
  kind.setting += definition.describe_tuning(result);
  kind.setting +=
      fmt::format(", {}, {}", name_of(request.precision()), counted(result.ranks(), "rank"));
  if (spans_nodes(result))
    kind.setting += fmt::format(" on each of {} nodes", result.share().nodes());
  kind.hardware = describe_hardware(result);
  return kind;
}

std::vector<const v1::BenchResult*> current_results(const v1::Report::Node& node) {
  std::set<std::tuple<v1::Benchmark, v1::Backend, bool>> seen;
  std::vector<const v1::BenchResult*> current;
  for (const auto& result : node.results()) {
    const auto& request = result.request();
    if (seen.emplace(request.benchmark(), request.backend(), spans_nodes(result)).second) {
      current.push_back(&result);
    }
  }
  return current;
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
