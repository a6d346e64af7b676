#include "common/benchmarks/stragglers.h"

#include <algorithm>
#include <map>

namespace preheat {
namespace {

double seconds_per_byte(const v1::RankReport* report) {
  return report->compute_seconds().median() / report->bytes_moved();
}

/// Ranks that share a GPU or cores take turns, and their times tell only who had to wait.
std::vector<const v1::RankReport*> ranks_to_judge(const v1::BenchResult& result) {
  std::map<std::pair<std::string, std::string>, int> ranks_on;
  for (const auto& report : result.rank_reports()) ++ranks_on[{report.host(), report.gpu_uuid()}];
  std::vector<const v1::RankReport*> workers;
  for (const auto& report : result.rank_reports()) {
    const bool shares = report.gpu_uuid().empty()
                            ? report.shares_cores()
                            : ranks_on[{report.host(), report.gpu_uuid()}] > 1;
    if (!shares && report.bytes_moved() > 0 && report.compute_seconds().median() > 0) {
      workers.push_back(&report);
    }
  }
  return workers;
}

}  // namespace

bool can_find_stragglers(const v1::BenchResult& result) {
  return ranks_to_judge(result).size() >= 2;
}

std::vector<v1::Straggler> find_stragglers(const v1::BenchResult& result) {
  auto workers = ranks_to_judge(result);
  if (workers.size() < 2) return {};
  std::ranges::stable_sort(workers, {}, seconds_per_byte);
  // The lower median, so that one slow node of two is not the norm.
  const auto* typical = workers[(workers.size() - 1) / 2];
  const double typical_seconds = typical->compute_seconds().upper_quartile();

  std::vector<v1::Straggler> stragglers;
  for (auto worker = workers.rbegin(); *worker != typical; ++worker) {
    const auto& report = **worker;
    const double seconds = report.compute_seconds().lower_quartile();
    const bool is_slow =
        seconds / report.bytes_moved() > 1.1 * typical_seconds / typical->bytes_moved();
    const bool matters = seconds - typical_seconds > 0.05 * result.seconds().median();
    if (!is_slow || !matters) continue;
    auto& straggler = stragglers.emplace_back();
    straggler.set_rank(report.rank());
    straggler.set_host(report.host());
    straggler.set_device(report.device());
    straggler.set_gpu_uuid(report.gpu_uuid());
    straggler.set_relative_speed(seconds_per_byte(typical) / seconds_per_byte(&report));
  }
  return stragglers;
}

}  // namespace preheat
