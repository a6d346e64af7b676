#include "common/benchmarks/share.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "common/benchmarks/links.h"
#include "common/units.h"

namespace preheat {
namespace {

template <typename Element, typename Wanted>
void keep_if(google::protobuf::RepeatedPtrField<Element>& list, Wanted wanted) {
  list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(wanted)), list.end());
}

void narrow_rates(v1::BenchResult& share) {
  double bytes = 0;
  std::uint64_t spilled_bytes = 0;
  v1::Spread slowest;
  std::map<std::string, double> peaks;
  for (const auto& rank : share.rank_reports()) {
    bytes += rank.bytes_moved();
    spilled_bytes += rank.spilled_bytes();
    if (rank.compute_seconds().median() > slowest.median()) slowest = rank.compute_seconds();
    peaks[rank.gpu_uuid()] = rank.peak_bytes_per_second();
  }
  const bool has_peak = share.has_peak_bytes_per_second();
  share.clear_seconds();
  share.clear_throughput_bytes_per_second();
  share.clear_peak_bytes_per_second();
  share.clear_fraction_of_peak();
  share.clear_cell_updates_per_second();
  share.clear_limit();
  if (share.has_spill()) {
    share.mutable_spill()->Clear();
    share.mutable_spill()->set_spilled_bytes(spilled_bytes);
  }
  if (bytes <= 0 || slowest.median() <= 0) return;
  *share.mutable_seconds() = slowest;
  share.set_throughput_bytes_per_second(bytes / slowest.median());
  if (!has_peak) return;
  double peak = 0;
  for (const auto& [uuid, each] : peaks) peak += each;
  share.set_peak_bytes_per_second(peak);
  share.set_fraction_of_peak(share.throughput_bytes_per_second() / peak);
}

/// The slowest that fit in half of the largest share that a daemon takes.
void trim_links(v1::LinkSurvey& survey) {
  auto& links = *survey.mutable_links();
  std::stable_sort(
      links.pointer_begin(), links.pointer_end(), [](const auto* left, const auto* right) {
        return left->figures().bytes_per_second() < right->figures().bytes_per_second();
      });
  std::size_t bytes = 0;
  keep_if(links, [&](const auto& link) { return (bytes += link.ByteSizeLong()) <= 32 * kibibyte; });
}

void narrow_links(v1::BenchResult& share, const std::string& host) {
  constexpr int most_faults = 16;
  auto& survey = *share.mutable_link_survey();
  keep_if(*survey.mutable_links(),
          [&](const auto& link) { return link.first() == host || link.second() == host; });
  std::vector<v1::LinkFigures> own;
  for (const auto& link : survey.links()) own.push_back(link.figures());
  auto& faults = *survey.mutable_faults();
  keep_if(faults, [&](const auto& fault) { return std::ranges::count(fault.ends(), host) > 0; });
  if (faults.size() > most_faults) faults.erase(faults.begin() + most_faults, faults.end());
  survey.set_measured_links(own.size());
  survey.clear_typical();
  if (own.empty()) return;  // It sat out the only round.
  *survey.mutable_typical() = ranked(own, (own.size() - 1) / 2);
  share.set_throughput_bytes_per_second(survey.typical().bytes_per_second());
}

}  // namespace

std::optional<v1::BenchResult> share_of(const v1::BenchResult& result, const std::string& host) {
  std::set<std::string> hosts;
  for (const auto& rank : result.rank_reports()) hosts.insert(rank.host());
  const bool is_whole = hosts.size() == 1;
  const bool is_blamed = is_whole || std::ranges::count(result.blamed_hosts(), host) > 0;
  if (!hosts.contains(host) || (!result.verified() && !is_blamed)) return std::nullopt;

  auto share = result;
  share.mutable_share()->set_nodes(static_cast<std::uint32_t>(hosts.size()));
  if (!is_whole) {
    const auto is_ours = [&](const auto& entry) { return entry.host() == host; };
    keep_if(*share.mutable_rank_reports(), is_ours);
    keep_if(*share.mutable_stragglers(), is_ours);
    share.set_ranks(share.rank_reports_size());
    share.clear_startup();  // They are the slowest node's.
    narrow_rates(share);
    if (share.has_link_survey()) narrow_links(share, host);
  }
  if (share.has_link_survey()) trim_links(*share.mutable_link_survey());
  return share;
}

}  // namespace preheat
