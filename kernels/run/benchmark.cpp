#include "kernels/run/benchmark.h"

#include "common/benchmarks/summary.h"
#include "common/messages.h"
#include "kernels/backend/cpu/host_limits.h"
#include "kernels/links/links.h"
#include "kernels/reduce/reduce.h"
#include "kernels/run/figures.h"
#include "kernels/run/measure.h"
#include "kernels/run/placement.h"
#include "kernels/stencil/stencil.h"

namespace preheat::kernels {
namespace {

template <typename Real>
std::unique_ptr<Workload> make_workload(const v1::BenchRequest& request, const Allowance& allowance,
                                        Team& team, Device& device) {
  const auto make = request.benchmark() == v1::REDUCE ? make_reduce<Real> : make_stencil<Real>;
  return make(request, allowance, team, device);
}

/// What is free on a rank's node, and its share of its device.
struct Room {
  std::vector<std::string> gpu_uuids;  ///< By rank on the node.
  FreeMemory free;
  Allowance allowance;
};

/// Every rank has its context by now, and none allocates before all have looked.
Room find_room(const v1::BenchRequest& request, const Placement& placement, Team& team) {
  Room room{.gpu_uuids = team.gather(placement.facts.gpu_uuid, Scope::node)};
  team.together([&] { room.free = {placement.device->free_bytes(), available_host_bytes()}; });
  if (request.memory_limit_bytes() > 0) room.free.limit_bytes = request.memory_limit_bytes();
  // The ranks on one device must reckon with the same figure.
  const auto readings = team.gather(room.free.device_bytes, Scope::node);
  std::uint64_t sharers = 0;
  for (std::size_t rank = 0; rank < readings.size(); ++rank) {
    if (room.gpu_uuids[rank] != placement.facts.gpu_uuid) continue;
    room.free.device_bytes = std::min(room.free.device_bytes, readings[rank]);
    ++sharers;
  }
  room.allowance = {usable_device_bytes(room.free) / std::max<std::uint64_t>(sharers, 1),
                    placement.facts.is_gpu() && request.fallback() == v1::BenchRequest::HOST};
  return room;
}

void refuse_unless_it_fits(const MemoryNeed& need, const Room& room, Team& team) {
  const auto device_bytes = team.gather(need.device_bytes, Scope::node);
  const auto staging_bytes = team.gather(need.staging_bytes, Scope::node);
  std::vector<Tenant> tenants;
  for (std::size_t rank = 0; rank < room.gpu_uuids.size(); ++rank) {
    tenants.push_back({room.gpu_uuids[rank], {device_bytes[rank], staging_bytes[rank]}});
  }
  team.together([&] {
    require_room(tenants, room.gpu_uuids[team.rank(Scope::node)], room.free,
                 room.allowance.may_spill);
  });
}

v1::RankReport report_on(const DeviceFacts& facts, const Team& team) {
  v1::RankReport own;
  own.set_rank(team.rank());
  own.set_host(host_name());
  own.set_device(printable(facts.model));
  own.set_gpu_uuid(printable(facts.gpu_uuid));
  if (facts.peak_bytes_per_second > 0) own.set_peak_bytes_per_second(*facts.peak_bytes_per_second);
  return own;
}

void add_startup(v1::BenchResult& result, const StartupTimes& startup, const Team& team) {
  for (std::size_t index = 0; index < phase_names.size(); ++index) {
    const auto own = startup[static_cast<Phase>(index)].value_or(Seconds(-1));
    const double slowest = team.maximum(own.count());
    if (slowest < 0) continue;
    auto* phase = result.add_startup();
    phase->set_phase(std::string(phase_names[index]));
    phase->set_seconds(slowest);
  }
}

std::string describe_rank(const v1::RankReport& report) {
  return fmt::format("rank {} on {} ({})", report.rank(), report.host(),
                     report.gpu_uuid().empty() ? report.device() : report.gpu_uuid());
}

}  // namespace

v1::BenchResult run_benchmark(const v1::BenchRequest& request, Team& team, StartupTimes startup,
                              const Progress& progress) {
  if (request.benchmark() == v1::LINKS) return survey_links(request, team, progress);
  const auto placement = place_rank(request, team, startup);
  v1::BenchResult result;
  auto& complete = *result.mutable_request() = with_defaults(request, placement.backend);
  complete.set_threads(static_cast<std::uint32_t>(team.maximum(placement.cpu_threads)));
  result.set_ranks(team.size());
  set_rank_reports(result, report_on(placement.facts, team), team);
  add_startup(result, startup, team);

  auto& device = *placement.device;
  const auto room = find_room(complete, placement, team);
  std::unique_ptr<Workload> workload;
  if (complete.benchmark() != v1::ROOFLINE) {
    const auto make =
        complete.precision() == v1::FP64 ? make_workload<double> : make_workload<float>;
    team.together([&] { workload = make(complete, room.allowance, team, device); });
    refuse_unless_it_fits(workload->memory_need(), room, team);
  }
  if (!placement.fallback_reason.empty()) progress("using the CPU: " + placement.fallback_reason);
  progress(fmt::format("{}: {} on {}, {}", name_of(complete.benchmark()),
                       describe_problem(complete), placement.facts.model,
                       counted(team.size(), "rank")));
  try {
    if (workload) {
      measure_workload(result, *workload, room.allowance, team, device, progress);
    } else {
      measure_ceilings(result, room.allowance, team, device);
    }
  } catch (const WrongAnswer& wrong) {
    result.add_blamed_hosts(result.rank_reports(wrong.rank()).host());
    result.set_failure(
        fmt::format("{}: {}", describe_rank(result.rank_reports(wrong.rank())), wrong.what()));
  }
  if (workload) workload->describe_run(result);
  *result.mutable_finished_at() = timestamp_now();
  return result;
}

}  // namespace preheat::kernels
