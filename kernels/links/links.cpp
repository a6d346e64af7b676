// The links benchmark: latency and bandwidth between pairs of nodes, from host memory or from GPU
// to GPU.
#include <map>

#include "common/benchmarks/request.h"
#include "common/benchmarks/sweep.h"
#include "common/bytes.h"
#include "common/messages.h"
#include "kernels/fabric/watchdog.h"
#include "kernels/links/diagnosis.h"
#include "kernels/links/members.h"
#include "kernels/links/pair_probe.h"
#include "kernels/links/schedule.h"
#include "kernels/run/device_run.h"

namespace preheat::kernels::links {
namespace {

/// Every rank makes the same calls, and ends with the same readings.
class LinkReadings {
 public:
  LinkReadings(mpi::Team& team, const std::vector<Member>& members, const PairProbe& probe)
      : team_(team), members_(members), probe_(probe) {}

  void measure(const Round& round) {
    team_.barrier();
    for (const auto& pair : round) {
      const int first = members_[pair.first].rank;
      const int second = members_[pair.second].rank;
      if (team_.rank() == first) own_.push_back({pair.first, pair.second, probe_.measure(second)});
      if (team_.rank() == second) std::ignore = probe_.measure(first);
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
  const std::vector<Member>& members_;
  PairProbe probe_;
  std::vector<Record> own_;
  std::map<Pair, PairReading> readings_;
};

/// False, with the failure in the result, when a message arrived changed.
bool check_intact(v1::BenchResult& result, const LinkReadings& readings) {
  const auto ends = readings.first_damaged();
  if (!ends) return true;
  result.clear_link_survey();
  result.set_failure(fmt::format("data was changed on its way between {} and {}", ends->first.name,
                                 ends->second.name));
  for (const int rank : {ends->first.rank, ends->second.rank}) {
    result.add_blamed_hosts(result.rank_reports(rank).host());
  }
  return false;
}

void add_point(v1::LinkSurvey& survey, std::uint64_t bytes, const std::vector<v1::Link>& links) {
  auto& point = *survey.add_points();
  point.set_bytes(bytes);
  point.set_typical_bytes_per_second(typical_of(links).bytes_per_second());
  *point.mutable_slowest() = std::ranges::min(
      links, {}, [](const auto& link) { return link.figures().bytes_per_second(); });
}

void conclude(v1::BenchResult& result, const std::vector<v1::Link>& links) {
  auto& found = *result.mutable_link_survey();
  *found.mutable_typical() = typical_of(links);
  for (auto& fault : diagnose(links, found.typical())) *found.add_faults() = std::move(fault);
  found.mutable_links()->Add(links.begin(), links.end());
  found.set_measured_links(links.size());
  result.set_throughput_bytes_per_second(found.typical().bytes_per_second());
  result.set_verified(true);
}

/// The result has its request and its ranks. Links are judged at the largest size.
void measure_links(v1::BenchResult& result, const run::Context& context, const Members& members,
                   Payload& payload) {
  auto& request = *result.mutable_request();
  const int count = static_cast<int>(members.groups.size());
  const auto all_rounds = static_cast<std::uint32_t>(rounds_for_all_pairs(count));
  if (request.rounds() == 0 || request.rounds() > all_rounds) request.set_rounds(all_rounds);
  context.progress(fmt::format("links: {} among {}", counted(request.rounds(), "round"),
                               counted(members.all.size(), "rank")));
  auto sizes = sizes_of(request);
  if (sizes.empty()) sizes.push_back(request.message_bytes());
  for (const auto bytes : sizes) {
    LinkReadings readings(context.team, members.all,
                          PairProbe(context.team, payload, bytes, request.samples()));
    for (std::uint32_t round = 0; round < request.rounds(); ++round) {
      // A few rounds are spread over the tournament, so that each node meets near and far ones.
      const auto index = static_cast<int>(round * all_rounds / request.rounds());
      readings.measure(members.pair_up(tournament_round(count, index)));
    }
    readings.gather();
    if (const auto suspects = readings.suspects(); !suspects.empty()) {
      if (bytes == sizes.back()) {
        context.progress(fmt::format("measuring {} again", counted(suspects.size(), "slow link")));
      }
      for (const auto& round : arrange(suspects)) readings.measure(round);
      readings.gather();
    }
    if (!check_intact(result, readings)) return;
    if (sizes.size() > 1) add_point(*result.mutable_link_survey(), bytes, readings.links());
    if (bytes == sizes.back()) conclude(result, readings.links());
  }
}

v1::BenchResult measure_between_gpus(const run::Context& context, const Members& members) {
  auto& team = context.team;
  const run::DeviceRun run(context);
  auto request = run.request();
  if (request.backend() == v1::CPU) {
    throw mpi::TeamError(Fault::unavailable, "links --gpus needs GPUs, and a node has none");
  }
  request.set_library(fabric::choose_library(request, team, run.device(), context.progress));
  if (fabric::needs_staging(request, team)) {
    throw mpi::TeamError(Fault::unavailable,
                         "links --gpus needs NCCL, or an MPI that takes a GPU's memory");
  }
  run.require_fit({request.message_bytes(), 0});
  const auto fabric = fabric::connect(request, team, run.device(), request.message_bytes());
  std::unique_ptr<Payload> payload;
  team.together([&] { payload = gpu_payload(*fabric, run.device(), request.message_bytes()); });
  return run.measure([&](v1::BenchResult& result) {
    *result.mutable_request() = request;
    measure_links(result, context, members, *payload);
    *result.mutable_communication() = fabric->describe();
  });
}

}  // namespace

v1::BenchResult run_benchmark(const run::Context& context) {
  auto& team = context.team;
  if (team.size() < 2) {
    throw mpi::TeamError(
        Fault::bad_input,
        "links needs two ranks or more; use preheat bench links with -w or --ranks, "
        "or srun --mpi=pmix");
  }
  const fabric::Watchdog watchdog(context);
  const auto members = choose_members(watchdog.hosts(), context.request.between_gpus());
  if (context.request.between_gpus()) return measure_between_gpus(context, members);

  v1::BenchResult result;
  *result.mutable_request() = with_defaults(context.request, v1::CPU);
  result.set_ranks(team.size());
  for (int rank = 0; rank < team.size(); ++rank) {
    auto& report = *result.add_rank_reports();
    report.set_rank(rank);
    report.set_host(watchdog.hosts()[rank]);
  }
  std::unique_ptr<Payload> payload;
  team.together([&] { payload = host_payload(team, result.request().message_bytes()); });
  measure_links(result, context, members, *payload);
  *result.mutable_communication() = fabric::describe_mpi(team);
  *result.mutable_finished_at() = timestamp_now();
  return result;
}

}  // namespace preheat::kernels::links
