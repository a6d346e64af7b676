// The allreduce benchmark: a sweep of sizes over all ranks, and then pairs of nodes by themselves.
#include <algorithm>
#include <bit>
#include <map>

#include "common/benchmarks/sweep.h"
#include "common/text.h"
#include "common/units.h"
#include "kernels/allreduce/node_search.h"
#include "kernels/allreduce/vectors.h"
#include "kernels/fabric/watchdog.h"
#include "kernels/run/device_run.h"

namespace preheat::kernels::allreduce {
namespace {

/// A float holds the sum of this many elements exactly.
constexpr int max_fp32_ranks = (1 << 24) / 512;
/// Smaller messages measure latency, which differs between good pairs.
constexpr std::uint64_t smallest_judged_bytes = mebibyte;
constexpr std::uint64_t largest_pair_bytes = 256 * mebibyte;
/// As for links: an adapter that has lost half its lanes is below it.
constexpr double slow_pair_fraction = 0.7;

class Sweep {
 public:
  Sweep(const run::Context& context, const v1::BenchRequest& request, backend::Device& device,
        const std::vector<std::string>& hosts)
      : team_(context.team), progress_(context.progress), request_(request), device_(device) {
    std::map<std::string, int> numbers;
    for (int rank = 0; rank < team_.size(); ++rank) {
      const auto [entry, is_new] = numbers.emplace(hosts[rank], static_cast<int>(nodes_.size()));
      if (is_new) nodes_.push_back({hosts[rank], rank});
      if (rank == team_.rank()) own_node_ = entry->second;
    }
    team_.together([&] { vectors_.emplace(device, request.precision(), sizes_.back()); });
  }

  void run(v1::BenchResult& result) {
    const auto last = run_sizes(result);
    auto& sweep = *result.mutable_allreduce();
    sweep.set_ranks(team_.size());
    result.set_verified(last.failure.empty());
    const bool can_split = nodes_.size() >= 3 && !request_.no_split();
    if (result.verified()) {
      *result.mutable_seconds() = last.point.seconds();
      if (team_.size() > 1) {
        result.set_throughput_bytes_per_second(last.point.bus_bytes_per_second());
      }
      if (can_split && sizes_.back() >= smallest_judged_bytes) {
        split(result, std::min(sizes_.back(), largest_pair_bytes), slow_pair_fraction);
      }
    } else {
      result.set_failure(last.failure);
      if (can_split) split(result, last.point.bytes(), /*slow_fraction=*/0);
      if (result.blamed_hosts().empty() && !last.blamed_host.empty()) {
        result.add_blamed_hosts(last.blamed_host);
      }
    }
    if (result.verified()) return;
    sweep.clear_points();
    result.clear_seconds();
    result.clear_throughput_bytes_per_second();
  }

 private:
  struct Node {
    std::string host;
    int first_rank;
  };

  /// Stops at the first size that is wrong.
  Measurement run_sizes(v1::BenchResult& result) {
    const auto fabric = fabric::connect(request_, team_, device_, sizes_.back());
    Measurement last;
    for (const auto bytes : sizes_) {
      last = vectors_->measure(team_, *fabric, bytes, request_.samples());
      if (!last.failure.empty()) break;
      *result.mutable_allreduce()->add_points() = last.point;
    }
    *result.mutable_communication() = fabric->describe();
    return last;
  }

  /// Noise only ever slows a sample, so a pair's rate is that of its fastest. 0 when it is wrong.
  double measure_pair(mpi::Team& pair, std::uint64_t bytes) {
    const auto fabric = fabric::connect(request_, pair, device_, bytes);
    const auto measured = vectors_->measure(pair, *fabric, bytes, request_.samples());
    if (!measured.failure.empty()) return 0;
    return static_cast<double>(bytes) / measured.point.seconds().minimum() *
           bus_factor(pair.size());
  }

  std::vector<double> measure_round(const links::Round& round, std::uint64_t bytes) {
    const auto own = std::ranges::find_if(round, [&](const auto& pair) {
      return pair.first == own_node_ || pair.second == own_node_;
    });
    auto pair = team_.split(static_cast<int>(own - round.begin()));
    double rate = 0;
    try {
      if (own != round.end()) rate = measure_pair(pair, bytes);
    } catch (const mpi::TeamError&) {
      team_.attempt([] { throw; });  // So far only the pair knows.
    }
    team_.agree();
    const auto by_rank = team_.gather(std::bit_cast<std::uint64_t>(rate));
    std::vector<double> rates;
    for (const auto& each : round) {
      rates.push_back(std::bit_cast<double>(by_rank[nodes_[each.first].first_rank]));
    }
    return rates;
  }

  void split(v1::BenchResult& result, std::uint64_t bytes, double slow_fraction) {
    progress_(fmt::format("splitting {} into pairs, at {}", counted(nodes_.size(), "node"),
                          format_bytes(bytes)));
    auto& sweep = *result.mutable_allreduce();
    const auto measure = [&](const links::Round& round) {
      auto rates = measure_round(round, bytes);
      sweep.set_measured_pairs(sweep.measured_pairs() + static_cast<std::uint32_t>(round.size()));
      if (const auto wrong = std::ranges::find(rates, 0.0);
          wrong != rates.end() && result.verified()) {
        const auto& pair = round[wrong - rates.begin()];
        result.set_verified(false);
        result.set_failure(fmt::format("at {}, the sum between {} and {} was wrong",
                                       format_bytes(bytes), nodes_[pair.first].host,
                                       nodes_[pair.second].host));
      }
      return rates;
    };
    for (const auto& bad :
         find_bad_nodes(static_cast<int>(nodes_.size()), slow_fraction, measure)) {
      const bool is_wrong = bad.bytes_per_second == 0;
      if (!is_wrong && !result.verified()) continue;  // Such a result carries no rate.
      auto& fault = *sweep.add_faults();
      fault.set_host(nodes_[bad.node].host);
      fault.set_wrong(is_wrong);
      fault.set_bus_bytes_per_second(bad.bytes_per_second);
      fault.set_relative_bandwidth(bad.relative_bandwidth);
      if (is_wrong) result.add_blamed_hosts(fault.host());
    }
  }

  mpi::Team& team_;
  const run::Progress& progress_;
  const v1::BenchRequest& request_;
  backend::Device& device_;
  std::vector<std::uint64_t> sizes_ = sizes_of(request_);
  std::vector<Node> nodes_;
  int own_node_ = 0;
  std::optional<Vectors> vectors_;
};

}  // namespace

v1::BenchResult run_benchmark(const run::Context& context) {
  auto& team = context.team;
  const fabric::Watchdog watchdog(context);
  const run::DeviceRun run(context);
  auto request = run.request();
  if (request.precision() == v1::FP32 && team.size() > max_fp32_ranks) {
    throw mpi::TeamError(
        Fault::bad_input,
        fmt::format("fp32 sums are exact up to {} ranks; use --precision fp64", max_fp32_ranks));
  }
  request.set_library(fabric::choose_library(request, team, run.device(), context.progress));
  const auto bytes = sizes_of(request).back();
  run.require_fit({2 * bytes, fabric::needs_staging(request, team) ? 2 * bytes : 0});
  return run.measure([&](v1::BenchResult& result) {
    *result.mutable_request() = request;
    Sweep(context, request, run.device(), watchdog.hosts()).run(result);
  });
}

}  // namespace preheat::kernels::allreduce
