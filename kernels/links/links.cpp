// The links benchmark: latency and bandwidth between pairs of nodes, from host memory. One rank of
// each node takes part, or every rank when all are on one node.
#include <map>
#include <set>

#include "common/benchmarks/request.h"
#include "common/bytes.h"
#include "common/messages.h"
#include "kernels/links/diagnosis.h"
#include "kernels/links/pair_probe.h"
#include "kernels/links/schedule.h"
#include "kernels/run/context.h"

namespace preheat::kernels::links {
namespace {

struct Member {
  int rank;
  std::string name;
};

std::vector<Member> choose_members(const std::vector<std::string>& hosts) {
  const bool is_one_node = std::set(hosts.begin(), hosts.end()).size() == 1;
  std::vector<Member> members;
  std::set<std::string> names;
  for (int rank = 0; rank < std::ssize(hosts); ++rank) {
    auto name = is_one_node ? fmt::format("rank {}", rank) : hosts[rank];
    if (names.insert(name).second) members.push_back({rank, std::move(name)});
  }
  return members;
}

v1::BenchRequest with_link_defaults(v1::BenchRequest request, int members) {
  const auto all_rounds = static_cast<std::uint32_t>(rounds_for_all_pairs(members));
  if (request.rounds() == 0 || request.rounds() > all_rounds) request.set_rounds(all_rounds);
  return with_defaults(request, v1::CPU);
}

/// Every rank makes the same calls, and ends with the same readings.
class LinkReadings {
 public:
  LinkReadings(const v1::BenchRequest& request, mpi::Team& team, std::vector<Member> members)
      : team_(team), members_(std::move(members)) {
    team.together([&] { probe_.emplace(team, request.message_bytes(), request.samples()); });
  }

  void measure(const Round& round) {
    team_.barrier();
    for (const auto& pair : round) {
      const int first = members_[pair.first].rank;
      const int second = members_[pair.second].rank;
      if (team_.rank() == first) own_.push_back({pair.first, pair.second, probe_->measure(second)});
      if (team_.rank() == second) std::ignore = probe_->measure(first);
    }
  }

  /// Collects what all ranks have measured. A pair that is measured again keeps its best.
  void gather() {
    const std::string own(reinterpret_cast<const char*>(own_.data()), own_.size() * sizeof(Record));
    own_.clear();
    for (const auto& bytes : team_.gather(own)) {
      for (std::size_t at = 0; const auto record = read_at<Record>(bytes, at);
           at += sizeof(Record)) {
        const auto& reading = record->reading;
        const auto [entry, is_new] =
            readings_.emplace(Pair(record->first, record->second), reading);
        if (is_new) continue;
        auto& best = entry->second;
        best.latency_seconds = std::min(best.latency_seconds, reading.latency_seconds);
        best.bytes_per_second = std::max(best.bytes_per_second, reading.bytes_per_second);
        best.damaged_messages += reading.damaged_messages;
      }
    }
  }

  [[nodiscard]] std::vector<v1::Link> links() const {
    std::vector<v1::Link> links;
    links.reserve(readings_.size());
    for (const auto& [pair, reading] : readings_) links.push_back(link_of(pair, reading));
    return links;
  }

  [[nodiscard]] std::vector<Pair> suspects() const {
    const auto typical = typical_of(links());
    std::vector<Pair> pairs;
    for (const auto& [pair, reading] : readings_) {
      if (is_slow(link_of(pair, reading).figures(), typical)) pairs.push_back(pair);
    }
    return pairs;
  }

  [[nodiscard]] std::optional<std::pair<Member, Member>> first_damaged() const {
    for (const auto& [pair, reading] : readings_) {
      if (reading.damaged_messages > 0) return {{members_[pair.first], members_[pair.second]}};
    }
    return std::nullopt;
  }

 private:
  struct Record {
    int first;
    int second;
    PairReading reading;
  };

  [[nodiscard]] v1::Link link_of(Pair pair, const PairReading& reading) const {
    v1::Link link;
    link.set_first(members_[pair.first].name);
    link.set_second(members_[pair.second].name);
    link.mutable_figures()->set_latency_seconds(reading.latency_seconds);
    link.mutable_figures()->set_bytes_per_second(reading.bytes_per_second);
    return link;
  }

  mpi::Team& team_;
  std::vector<Member> members_;
  std::optional<PairProbe> probe_;
  std::vector<Record> own_;
  std::map<Pair, PairReading> readings_;
};

void conclude(v1::BenchResult& result, const LinkReadings& readings) {
  if (const auto ends = readings.first_damaged()) {
    result.set_failure(fmt::format("data was changed on its way between {} and {}",
                                   ends->first.name, ends->second.name));
    for (const int rank : {ends->first.rank, ends->second.rank}) {
      result.add_blamed_hosts(result.rank_reports(rank).host());
    }
    return;
  }
  const auto links = readings.links();
  auto& found = *result.mutable_link_survey();
  *found.mutable_typical() = typical_of(links);
  for (auto& fault : diagnose(links, found.typical())) *found.add_faults() = std::move(fault);
  found.mutable_links()->Add(links.begin(), links.end());
  found.set_measured_links(links.size());
  result.set_throughput_bytes_per_second(found.typical().bytes_per_second());
  result.set_verified(true);
}

}  // namespace

v1::BenchResult run_benchmark(const run::Context& context) {
  auto& team = context.team;
  const auto& progress = context.progress;
  const auto hosts = team.gather(mpi::host_name());
  const auto members = choose_members(hosts);
  const int count = static_cast<int>(members.size());
  if (count < 2) {
    throw mpi::TeamError(
        Fault::bad_input,
        "links needs two ranks or more; use preheat bench links with -w or --ranks, "
        "or srun --mpi=pmix");
  }
  v1::BenchResult result;
  const auto& complete = *result.mutable_request() = with_link_defaults(context.request, count);
  result.set_ranks(team.size());
  for (int rank = 0; rank < team.size(); ++rank) {
    auto& report = *result.add_rank_reports();
    report.set_rank(rank);
    report.set_host(hosts[rank]);
  }

  LinkReadings readings(complete, team, members);
  const int rounds = static_cast<int>(complete.rounds());
  progress(fmt::format("links: {} among {}", counted(rounds, "round"), counted(count, "rank")));
  for (int round = 0; round < rounds; ++round) {
    // A few rounds are spread over the tournament, so that each node meets near and far ones.
    readings.measure(tournament_round(count, round * rounds_for_all_pairs(count) / rounds));
  }
  readings.gather();
  if (const auto suspects = readings.suspects(); !suspects.empty()) {
    progress(fmt::format("measuring {} again", counted(suspects.size(), "slow link")));
    for (const auto& round : arrange(suspects)) readings.measure(round);
    readings.gather();
  }
  conclude(result, readings);
  *result.mutable_finished_at() = timestamp_now();
  return result;
}

}  // namespace preheat::kernels::links
