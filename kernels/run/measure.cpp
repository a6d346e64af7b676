#include "kernels/run/measure.h"

#include <set>

#include "common/benchmarks/stragglers.h"
#include "common/text.h"
#include "kernels/run/limit.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::run {
namespace {

/// A smaller copy would measure its launch instead of the memory.
std::uint64_t min_probed_bytes(const backend::Device& device) {
  return device.facts().is_gpu() ? 32 * mebibyte : 512 * kibibyte;
}

/// A GPU counts once, however many ranks share it. Nothing unless every device's peak is known.
std::optional<double> summed_peak(const v1::BenchResult& result) {
  std::set<std::pair<std::string, std::string>> counted_gpus;
  double total = 0;
  for (const auto& report : result.rank_reports()) {
    if (!report.has_peak_bytes_per_second()) return std::nullopt;
    const bool is_new = counted_gpus.emplace(report.host(), report.gpu_uuid()).second;
    if (is_new) total += report.peak_bytes_per_second();
  }
  return total;
}

void set_spill(v1::BenchResult& result, const SampleCost& cost, const mpi::Team& team) {
  const auto spilled = team.sum(cost.spilled_bytes);
  if (spilled == 0) return;
  auto& spill = *result.mutable_spill();
  spill.set_spilled_bytes(spilled);
  spill.set_uploaded_bytes(team.sum(cost.uploaded_bytes));
  spill.set_downloaded_bytes(team.sum(cost.downloaded_bytes));
}

struct Samples {
  std::vector<double> slowest;
  std::vector<double> computing;
  std::vector<double> waiting;
};

Samples take_samples(Workload& workload, std::size_t count, const mpi::Team& team) {
  std::ignore = workload.sample();  // Wakes the clocks and MPI's connections.
  Samples samples;
  while (samples.slowest.size() < count) {
    const auto time = workload.sample();
    samples.slowest.push_back(team.maximum(time.total.count()));
    samples.computing.push_back(time.compute.count());
    samples.waiting.push_back(std::max(0.0, samples.slowest.back() - time.compute.count()));
  }
  return samples;
}

}  // namespace

void set_rank_reports(v1::BenchResult& result, const v1::RankReport& own, const mpi::Team& team) {
  const auto reports = team.gather(own.SerializeAsString());
  result.clear_rank_reports();
  for (const auto& report : reports) {
    if (!result.add_rank_reports()->ParseFromString(report)) {
      throw mpi::TeamError(Fault::unavailable, "a rank's report arrived damaged");
    }
  }
}

void set_throughput(v1::BenchResult& result, double throughput) {
  result.set_throughput_bytes_per_second(throughput);
  if (const auto peak = summed_peak(result)) {
    result.set_peak_bytes_per_second(*peak);
    result.set_fraction_of_peak(throughput / *peak);
  }
}

void measure_workload(v1::BenchResult& result, Workload& workload, const Allowance& allowance,
                      mpi::Team& team, backend::Device& device, const Progress& progress) {
  set_spill(result, workload.cost(), team);  // A wrong answer too says that it spilled.
  progress("preparing the data and the reference answer");
  workload.prepare();
  const auto cost = workload.cost();
  set_spill(result, cost, team);
  progress(fmt::format("timing {}", counted(result.request().samples(), "sample")));
  const auto samples = take_samples(workload, result.request().samples(), team);
  const auto checksum = workload.conclude();

  progress("measuring the ceilings");
  const auto network = team.size() > 1 ? workload.time_network() : Seconds();
  team.together([&] {
    device.wait();
    workload.release();
  });
  const auto probed_bytes = std::max(workload.memory_need().device_bytes, min_probed_bytes(device));
  auto floors = measure_floors(cost, std::min(probed_bytes, allowance.device_bytes), team, device);
  floors.network = network;
  // The fastest sample did all this work, so a probe that needed longer was disturbed.
  for (auto* floor :
       {&floors.memory, &floors.compute, &floors.overhead, &floors.transfer, &floors.network}) {
    *floor = std::min(*floor, Seconds(std::ranges::min(samples.slowest)));
  }

  result.set_verified(true);
  result.set_checksum(fmt::format("{:016x}", checksum));
  *result.mutable_seconds() = spread_of(samples.slowest);
  auto own = result.rank_reports(team.rank());
  own.set_bytes_moved(cost.memory_bytes);
  own.set_spilled_bytes(cost.spilled_bytes);
  *own.mutable_compute_seconds() = spread_of(samples.computing);
  *own.mutable_waiting_seconds() = spread_of(samples.waiting);
  set_rank_reports(result, own, team);
  for (auto& straggler : find_stragglers(result)) *result.add_stragglers() = std::move(straggler);

  const double bytes = team.sum(cost.memory_bytes);
  const Seconds median(result.seconds().median());
  if (median.count() <= 0) return;  // Too brief for the clock.
  set_throughput(result, bytes / median.count());
  *result.mutable_limit() = limit_of(floors, median);
  if (!result.has_spill()) return;
  const auto unspilled = std::max({floors.memory, floors.compute, floors.network});
  result.mutable_spill()->set_cost_seconds(std::max(median - unspilled, Seconds()).count());
}

}  // namespace preheat::kernels::run
