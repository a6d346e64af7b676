#include "daemon/health/slurm_allocations.h"

#include <unistd.h>

#include "common/error.h"
#include "common/slurm/gres.h"
#include "common/text.h"
#include "daemon/base/children.h"
#include "daemon/health/gpu_selection.h"

namespace preheat::daemon::health {
namespace {

constexpr auto controller_timeout = 4s;
/// A step's prolog stops a check at once. This only finds allocations that are not in use yet.
constexpr auto controller_interval = 10s;

}  // namespace

Occupancy::Allocated resolve_gres_used(std::string_view gres_used, const GpuList& list,
                                       const CheckConfig& config) {
  const auto indices = parse_gres_used(gres_used);
  if (!indices) return {.doubt = "sinfo does not say which in " + printable(gres_used, 200)};
  Occupancy::Allocated allocated;
  try {
    for (const auto& device : select_gpus(*indices, Naming::slurm_node, list, config)) {
      allocated.gpus.insert(device.key());
    }
  } catch (const Error& error) {
    allocated.doubt = error.what();
  }
  return allocated;
}

SlurmAllocations::SlurmAllocations(const Config& config, Occupancy& occupancy,
                                   std::function<GpuList()> list_gpus)
    : config_(config), occupancy_(occupancy), list_gpus_(std::move(list_gpus)) {}

void SlurmAllocations::refresh(Deadline deadline) {
  // A user's daemon, or one inside a job, works on that job's own GPUs.
  const bool is_the_nodes =
      geteuid() == 0 && !config_.is_private && environment_variable("SLURM_JOB_ID").empty();
  if (!is_the_nodes || list_gpus_().gpus.empty()) return;
  is_awaited_ = true;
  if (!worker_.wait(worker_.request(), deadline)) {
    occupancy_.set_allocated({.doubt = "its controller has not responded in time"}, false);
  }
}

Deadline SlurmAllocations::ask() {
  const bool is_awaited = is_awaited_.exchange(false);
  if (!is_awaited && !occupancy_.uses_gpus_outside_jobs()) return Deadline::max();
  internal::ProbeRequest request;
  request.mutable_slurm()->set_run_dir(config_.run_dir);
  request.mutable_slurm()->set_timeout_seconds(Seconds(controller_timeout).count());
  try {
    const auto gres_used = probe(request, controller_timeout + 1s).gres_used();
    occupancy_.set_allocated(resolve_gres_used(gres_used, list_gpus_(), config_.check), true);
  } catch (const std::exception& error) {
    // What is running goes on: it started on GPUs that were free.
    if (is_awaited) occupancy_.set_allocated({.doubt = error.what()}, false);
  }
  return after(controller_interval);
}

}  // namespace preheat::daemon::health
