#include "kernels/run/limit.h"

#include <algorithm>
#include <array>

#include "kernels/probes/probes.h"

namespace preheat::kernels::run {
namespace {

constexpr int limit_samples = 3;

/// Bytes a second in a sum of `bytes`.
probes::Probe probe_reads(backend::Device& device, int samples, std::uint64_t bytes) {
  constexpr std::array one_multiply_add{1};
  auto probe = probes::probe_intensities<float>(device, samples, bytes, one_multiply_add).front();
  for (auto& rate : probe.rates) rate *= sizeof(float) / 2.0;
  return probe;
}

/// `bytes` is what a sample moves. Three of a GPU's samples are over in 2 ms, and all of them can
/// come out a tenth too slow.
probes::Probe probe_memory(std::uint64_t bytes, const std::function<probes::Probe(int)>& sample) {
  constexpr Seconds min_time(0.05);
  auto probe = sample(limit_samples);
  if (probe.rates.empty()) return probe;
  const Seconds each(static_cast<double>(bytes) / std::ranges::max(probe.rates));
  const auto wanted = static_cast<int>(std::min(min_time / each, 100.0));
  return wanted > limit_samples ? sample(wanted) : probe;
}

Floors own_floors(const SampleCost& cost, std::uint64_t device_bytes, backend::Device& device,
                  std::string& failure) {
  // A ceiling is the best that the device does. A wrong answer leaves no rate, and no floor.
  const auto time_for = [&](double amount, const probes::Probe& probe) {
    if (failure.empty()) failure = probe.failure;
    return Seconds(probe.rates.empty() ? 0 : amount / std::ranges::max(probe.rates));
  };
  const auto bytes = std::min(device_bytes / 2, gibibyte);
  const Seconds chain_time(5e-4);
  Floors floors;
  const auto copy = [&](int samples) { return probes::probe_device_copy(device, samples, bytes); };
  floors.memory = time_for(cost.memory_bytes, probe_memory(2 * bytes, copy));
  if (cost.only_reads) {
    const auto sum = [&](int samples) { return probe_reads(device, samples, 2 * bytes); };
    floors.memory =
        std::min(floors.memory, time_for(cost.memory_bytes, probe_memory(2 * bytes, sum)));
  }
  // Any instruction takes the place of a multiply-add, which counts as two operations.
  floors.compute = time_for(
      2 * cost.instructions,
      cost.computes_in_fp64 ? probes::probe_arithmetic<double>(device, limit_samples, chain_time)
                            : probes::probe_arithmetic<float>(device, limit_samples, chain_time));
  // The first launch meets an idle device.
  floors.overhead = time_for(1, probes::probe_launches(device, limit_samples, 1, cost.is_graph));
  if (cost.launches > 1) {
    const auto launches = static_cast<int>(std::min(cost.launches, 100.0));
    floors.overhead += time_for(
        cost.launches - 1, probes::probe_launches(device, limit_samples, launches, cost.is_graph));
  }
  if (cost.uploaded_bytes == 0) return floors;

  const auto link_bytes = std::min(bytes, 256 * mebibyte);
  const auto link =
      probes::probe_host_link(device, probes::HostMemory::pinned, limit_samples, link_bytes);
  floors.transfer = time_for(cost.uploaded_bytes, link.to_device);
  if (cost.downloaded_bytes > 0) {
    floors.transfer = std::max(
        floors.transfer, time_for(cost.downloaded_bytes,
                                  probes::probe_both_ways(device, limit_samples, link_bytes)));
  }
  return floors;
}

}  // namespace

v1::Limit limit_of(const Floors& floors, Seconds measured) {
  const auto [floor, bound] = std::ranges::max(std::array{
      std::pair{floors.memory, v1::Limit::MEMORY}, std::pair{floors.compute, v1::Limit::COMPUTE},
      std::pair{floors.overhead, v1::Limit::OVERHEAD},
      std::pair{floors.transfer, v1::Limit::TRANSFER},
      std::pair{floors.network, v1::Limit::NETWORK}});
  v1::Limit limit;
  limit.set_bound(bound);
  limit.set_fraction_of_ceiling(floor / measured);
  return limit;
}

Floors measure_floors(const SampleCost& cost, std::uint64_t device_bytes, mpi::Team& team,
                      backend::Device& device) {
  Floors floors;
  std::string failure;
  team.barrier();  // Ranks that share a memory must share it here too.
  if (cost.memory_bytes > 0) {
    team.attempt([&] { floors = own_floors(cost, device_bytes, device, failure); });
  }
  throw_if_any_wrong(team, failure);
  for (auto* floor : {&floors.memory, &floors.compute, &floors.overhead, &floors.transfer}) {
    *floor = Seconds(team.maximum(floor->count()));
  }
  return floors;
}

}  // namespace preheat::kernels::run
