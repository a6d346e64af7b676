#include "common/benchmarks/node_result.h"

#include <map>
#include <set>

#include "common/benchmarks/definition.h"

namespace preheat {
namespace {

void narrow_rates(v1::BenchResult& result) {
  double bytes = 0;
  std::uint64_t spilled_bytes = 0;
  v1::Spread slowest;
  std::map<std::string, double> peaks;
  for (const auto& rank : result.rank_reports()) {
    bytes += rank.bytes_moved();
    spilled_bytes += rank.spilled_bytes();
    if (rank.compute_seconds().median() > slowest.median()) slowest = rank.compute_seconds();
    peaks[rank.gpu_uuid()] = rank.peak_bytes_per_second();
  }
  const bool has_peak = result.has_peak_bytes_per_second();
  result.clear_seconds();
  result.clear_throughput_bytes_per_second();
  result.clear_peak_bytes_per_second();
  result.clear_fraction_of_peak();
  result.clear_cell_updates_per_second();
  result.clear_limit();
  if (result.has_spill()) {
    result.mutable_spill()->Clear();
    result.mutable_spill()->set_spilled_bytes(spilled_bytes);
  }
  if (bytes <= 0 || slowest.median() <= 0) return;
  *result.mutable_seconds() = slowest;
  result.set_throughput_bytes_per_second(bytes / slowest.median());
  if (!has_peak) return;
  double peak = 0;
  for (const auto& [uuid, each] : peaks) peak += each;
  result.set_peak_bytes_per_second(peak);
  result.set_fraction_of_peak(result.throughput_bytes_per_second() / peak);
}

}  // namespace

std::optional<v1::BenchResult> node_result_of(const v1::BenchResult& run, const std::string& host) {
  std::set<std::string> hosts;
  for (const auto& rank : run.rank_reports()) hosts.insert(rank.host());
  const bool is_alone = hosts.size() == 1;
  const bool is_blamed = is_alone || std::ranges::count(run.blamed_hosts(), host) > 0;
  if (!hosts.contains(host) || (!run.verified() && !is_blamed)) return std::nullopt;

  auto result = run;
  result.mutable_share()->set_nodes(static_cast<std::uint32_t>(hosts.size()));
  if (!is_alone) {
    const auto rate = definition_of(run.request()).run_rate(run);
    if (rate.value > 0) result.set_run_rate(rate.value);
    const auto is_ours = [&](const auto& entry) { return entry.host() == host; };
    keep_if(*result.mutable_rank_reports(), is_ours);
    keep_if(*result.mutable_stragglers(), is_ours);
    result.set_ranks(result.rank_reports_size());
    result.clear_startup();  // They are the slowest node's.
    narrow_rates(result);
  }
  definition_of(run.request()).narrow_to_node(result, host);
  return result;
}

}  // namespace preheat
