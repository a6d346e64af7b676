#include "kernels/run/device_run.h"

#include "common/benchmarks/request.h"
#include "common/benchmarks/summary.h"
#include "common/messages.h"
#include "kernels/backend/host_limits.h"
#include "kernels/run/measure.h"

namespace preheat::kernels::run {
namespace {

v1::RankReport report_on(const RankDevice& opened, const mpi::Team& team) {
  const auto& facts = opened.facts;
  v1::RankReport own;
  own.set_rank(team.rank());
  own.set_host(mpi::host_name());
  own.set_device(printable(facts.model));
  own.set_gpu_uuid(printable(facts.gpu_uuid));
  own.set_shares_cores(opened.shares_cores);
  if (facts.peak_bytes_per_second > 0) own.set_peak_bytes_per_second(*facts.peak_bytes_per_second);
  return own;
}

void add_startup(v1::BenchResult& result, const StartupTimes& startup, const mpi::Team& team) {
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

DeviceRun::DeviceRun(const Context& context) : context_(context), opened_(context.open_device()) {
  const auto& team = context.team;
  auto& complete = *result_.mutable_request() = with_defaults(context.request, opened_.backend);
  complete.set_threads(static_cast<std::uint32_t>(team.maximum(opened_.cpu_threads)));
  result_.set_ranks(team.size());
  set_rank_reports(result_, report_on(opened_, team), team);
  add_startup(result_, opened_.startup, team);
  divide_memory();
}

/// Every rank has its GPU context by now, and none allocates before all have read the free memory.
void DeviceRun::divide_memory() {
  auto& team = context_.team;
  gpu_uuids_ = team.gather(opened_.facts.gpu_uuid, mpi::Scope::node);
  team.together([&] { free_ = {device().free_bytes(), backend::available_host_bytes()}; });
  if (request().memory_limit_bytes() > 0) free_.limit_bytes = request().memory_limit_bytes();
  // The ranks on one device must use the same figure.
  const auto readings = team.gather(free_.device_bytes, mpi::Scope::node);
  std::uint64_t ranks_on_device = 0;
  for (std::size_t rank = 0; rank < readings.size(); ++rank) {
    if (gpu_uuids_[rank] != opened_.facts.gpu_uuid) continue;
    free_.device_bytes = std::min(free_.device_bytes, readings[rank]);
    ++ranks_on_device;
  }
  allowance_ = {usable_device_bytes(free_) / std::max<std::uint64_t>(ranks_on_device, 1),
                opened_.facts.is_gpu() && request().fallback() == v1::BenchRequest::HOST};
}

void DeviceRun::require_fit(const MemoryNeed& need) const {
  auto& team = context_.team;
  const auto device_bytes = team.gather(need.device_bytes, mpi::Scope::node);
  const auto staging_bytes = team.gather(need.staging_bytes, mpi::Scope::node);
  std::vector<RankNeed> needs;
  for (std::size_t rank = 0; rank < gpu_uuids_.size(); ++rank) {
    needs.push_back({gpu_uuids_[rank], {device_bytes[rank], staging_bytes[rank]}});
  }
  team.together([&] { require_room(needs, opened_.facts.gpu_uuid, free_, allowance_.may_spill); });
}

v1::BenchResult DeviceRun::measure(const std::function<void(v1::BenchResult&)>& fill_in) const {
  const auto& progress = context_.progress;
  if (opened_.is_fallback) progress("no GPU was found; using the CPU");
  progress(fmt::format("{}: {} on {}, {}", name_of(request().benchmark()),
                       describe_problem(request()), opened_.facts.model,
                       counted(context_.team.size(), "rank")));
  auto result = result_;
  try {
    fill_in(result);
  } catch (const WrongAnswer& wrong) {
    const auto& report = result.rank_reports(wrong.rank());
    result.add_blamed_hosts(report.host());
    result.set_failure(fmt::format("{}: {}", describe_rank(report), wrong.what()));
  }
  *result.mutable_finished_at() = timestamp_now();
  return result;
}

v1::BenchResult run_workload(const Context& context, MakeWorkload in_fp32, MakeWorkload in_fp64) {
  const DeviceRun run(context);
  auto& team = context.team;
  const auto make = run.request().precision() == v1::FP64 ? in_fp64 : in_fp32;
  std::unique_ptr<Workload> workload;
  team.together([&] { workload = make(run.request(), run.allowance(), team, run.device()); });
  run.require_fit(workload->memory_need());
  auto result = run.measure([&](v1::BenchResult& measured) {
    measure_workload(measured, *workload, run.allowance(), team, run.device(), context.progress);
  });
  workload->describe_run(result);
  return result;
}

}  // namespace preheat::kernels::run
