#include "common/benchmarks/comparison.h"

#include <algorithm>
#include <chrono>

#include "common/benchmarks/request.h"

namespace preheat {

double relative_size(const v1::BenchResult& result) {
  auto request = result.request();
  const auto& definition = definition_of(request);
  double bytes = definition.problem_bytes(request);
  if (bytes == 0) return 1;
  if (request.scaling() == v1::BenchRequest::WEAK) {
    bytes *= result.ranks();
  } else if (definition.divides_problem()) {
    bytes /= std::max(result.share().nodes(), 1U);
  }
  definition.clear_size(request);
  return std::min(bytes / definition.problem_bytes(with_defaults(request, request.backend())), 1.0);
}

bool supersedes(const v1::BenchResult& newer, const v1::BenchResult& older) {
  const std::chrono::seconds age(newer.finished_at().seconds() - older.finished_at().seconds());
  return age > std::chrono::weeks(1) || (relative_size(newer) >= relative_size(older) &&
                                         definition_of(newer.request()).covers(newer, older));
}

RunRate whole_run_rate(const v1::BenchResult& result) {
  auto rate = definition_of(result.request()).run_rate(result);
  if (result.share().nodes() > 1) rate.value = result.run_rate();
  return rate;
}

double scaling_efficiency(const RunRate& base, unsigned base_nodes, const RunRate& rate,
                          unsigned nodes) {
  return rate.value / base.value * (rate.adds_up ? static_cast<double>(base_nodes) / nodes : 1);
}

}  // namespace preheat
